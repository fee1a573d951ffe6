- name: Hold each rig's name to what a unit and a user can be called
  ansible.builtin.assert:
    that: item is match('^[a-z][a-z0-9_-]{0,26}$')
    fail_msg: "{{ item }} cannot name a rig. Use up to 27 small letters, digits, _ and -."
    quiet: true
  loop: "{{ hil_rigs | map(attribute='name') }}"

- name: Install the release beside the one in use
  ansible.builtin.import_tasks: release.yml

# Nothing that runs is touched until every rig of this machine has passed.
- name: Check each rig
  ansible.builtin.include_tasks: check.yml
  loop: "{{ hil_rigs }}"
  loop_control: { loop_var: rig, label: "{{ rig.name }}" }

- name: Put the release in use
  ansible.builtin.file:
    path: "{{ hil_home }}/current"
    src: "{{ hil_release }}"
    state: link

- name: Install the unit
  ansible.builtin.copy:
    content: "{{ hil_unit_text }}"
    dest: "{{ hil_prefix }}/etc/systemd/system/hil@.service"
    mode: "0644"

- name: Install and start each rig
  ansible.builtin.include_tasks: rig.yml
  loop: "{{ hil_rigs }}"
  loop_control: { loop_var: rig, label: "{{ rig.name }}" }
