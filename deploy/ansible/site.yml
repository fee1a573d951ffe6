# ansible-playbook -i inventory.yml site.yml -e hil_wheel=dist/hil-0.1.0-py3-none-any.whl
- name: Install or upgrade hil and its rigs
  hosts: rigs
  become: "{{ hil_prefix | default('') == '' }}"
  # One machine at a time, so that a failure stops the rest.
  serial: 1
  any_errors_fatal: true
  roles:
    - hil
