# docs/deploying.md has the command.
- name: Install or upgrade hil and its rigs
  hosts: rigs
  become: "{{ hil_prefix | default('') == '' }}"
  # One machine at a time, so that a failure stops the rest.
  serial: 1
  any_errors_fatal: true
  roles:
    - hil
