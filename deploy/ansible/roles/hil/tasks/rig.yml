- name: Make the user of {{ rig.name }}
  ansible.builtin.user:
    name: hil-{{ rig.name }}
    system: true
    create_home: false
    home: /var/lib/hil/{{ rig.name }}
    shell: /usr/sbin/nologin
  when: hil_is_system | bool

- name: Put its files in use
  ansible.builtin.file:
    path: "{{ hil_etc }}/{{ rig.name }}"
    src: "{{ hil_wanted[rig.name].edition }}"
    state: link

- name: Write its options
  ansible.builtin.copy:
    content: "{{ hil_env_text }}"
    dest: "{{ hil_etc }}/{{ rig.name }}.env"
    mode: "0600"
  diff: false

- name: Start it
  ansible.builtin.systemd_service:
    name: hil@{{ rig.name }}
    enabled: true
    daemon_reload: "{{ hil_wanted[rig.name].restart }}"
    state: "{{ 'restarted' if hil_wanted[rig.name].restart else 'started' }}"
  when: hil_is_system | bool

- name: Note what it was started with
  ansible.builtin.copy:
    content: "{{ hil_wanted[rig.name].digest }}"
    dest: "{{ hil_home }}/rigs/{{ rig.name }}/started"
    mode: "0600"
