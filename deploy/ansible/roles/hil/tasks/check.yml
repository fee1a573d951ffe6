- name: Sum up the files of {{ rig.name }}
  ansible.builtin.find:
    paths: "{{ rig.files }}"
    recurse: true
    get_checksum: true
    excludes: "*.pyc"
  delegate_to: localhost
  become: false
  register: hil_found
  failed_when: hil_found.matched == 0

- name: Name that edition
  ansible.builtin.set_fact:
    hil_edition: >-
      {{ hil_home }}/rigs/{{ rig.name }}/{{ (hil_found.files | map(attribute='path') | map('relpath', rig.files)
         | zip(hil_found.files | map(attribute='checksum')) | sort | to_json | hash('sha256'))[:12] }}

- name: Copy it beside the one in use
  ansible.builtin.copy:
    src: "{{ rig.files }}/"
    dest: "{{ hil_edition }}/"
    mode: "0644"
    directory_mode: "0755"

- name: Check it with the new release
  ansible.builtin.command:
    argv: ["{{ hil_release }}/bin/hil", check, "{{ hil_edition }}/rig.toml"]
  environment: "{{ rig.environment | default({}) }}"
  changed_when: false

- name: Read what it was last started with
  ansible.builtin.slurp:
    src: "{{ hil_home }}/rigs/{{ rig.name }}/started"
  register: hil_started
  failed_when: false

- name: Decide whether it needs a restart
  vars:
    digest: "{{ (hil_common + hil_edition + hil_env_text) | hash('sha256') }}"
  ansible.builtin.set_fact:
    hil_wanted: >-
      {{ hil_wanted | combine({rig.name: {'edition': hil_edition, 'digest': digest,
         'restart': hil_started.content | default('') | b64decode != digest}}) }}

- name: Stop the play if that would disarm it
  ansible.builtin.command:
    argv: ["{{ hil_release }}/bin/hil", status, --json, --data, "{{ hil_prefix }}/var/lib/hil/{{ rig.name }}"]
  register: hil_status
  when: hil_wanted[rig.name].restart and not hil_restart_armed | bool
  changed_when: false
  # One that runs and does not answer may be armed too.
  failed_when: >-
    'no rig is running' not in hil_status.stderr
    and 'armed' in (hil_status.stdout | from_json).get('groups', {'': {'state': 'armed'}}).values() | map(attribute='state')
