- name: Find the wheel
  ansible.builtin.stat:
    path: "{{ hil_wheel }}"
    checksum_algorithm: sha256
  delegate_to: localhost
  become: false
  register: hil_wheel_file
  failed_when: not (hil_wheel_file.stat.isreg | default(false))

- name: Make the folders
  ansible.builtin.file:
    path: "{{ item }}"
    state: directory
    mode: "0755"
  loop: ["{{ hil_release }}", "{{ hil_etc }}", "{{ hil_prefix }}/etc/systemd/system"]

- name: Copy the wheel
  ansible.builtin.copy:
    src: "{{ hil_wheel_file.stat.path }}"
    dest: "{{ hil_release }}/"
    mode: "0644"

- name: Make its environment
  ansible.builtin.command:
    argv: ["{{ hil_python }}", -m, venv, "{{ hil_release }}"]
    creates: "{{ hil_release }}/bin/pip"

- name: Install it
  ansible.builtin.command:
    argv: >-
      {{ [hil_release + '/bin/pip', 'install', '--disable-pip-version-check'] + hil_pip_options.split()
         + [hil_release + '/' + hil_wheel | basename] }}
    creates: "{{ hil_release }}/bin/hil"

- name: Read the unit
  ansible.builtin.set_fact:
    hil_unit_text: >-
      {{ lookup('file', role_path + '/../../../systemd/hil@.service', rstrip=false)
         | replace('/opt/hil', hil_home) | replace('/etc/hil', hil_etc) }}

- name: Sum up what every rig depends on
  ansible.builtin.set_fact:
    hil_common: "{{ (hil_release + hil_unit_text) | hash('sha256') }}"
    hil_wanted: {}
