# For a repository of rig files, as .github/workflows/rig.yml. It expects hil's wheel in vendor/, and the rig in rig/.
name: rig
on: [push, pull_request]
permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: { python-version: "3.11" }
      - name: Keep the compiled blocks
        uses: actions/cache@v4
        with:
          path: ~/.cache/hil
          key: hil-${{ hashFiles('vendor/*.whl', 'rig/**/*.py') }}
      - run: pip install vendor/hil-*.whl
      - run: hil check rig/rig.toml
      - run: hil test rig --junit reports/junit.xml --reports reports
      - uses: actions/upload-artifact@v4
        if: always()
        with: { name: reports, path: reports }
