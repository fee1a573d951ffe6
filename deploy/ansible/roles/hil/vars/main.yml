hil_home: "{{ hil_prefix }}/opt/hil"
hil_etc: "{{ hil_prefix }}/etc/hil"
hil_release: "{{ hil_home }}/releases/{{ hil_wheel_file.stat.checksum[:12] }}"
hil_is_system: "{{ hil_prefix == '' }}"
hil_env_text: |
  HIL_OPTIONS={{ rig.options | default('') | to_json(ensure_ascii=False) }}
  {% for key, value in (rig.environment | default({})).items() %}
  {{ key }}={{ value | string | to_json(ensure_ascii=False) }}
  {% endfor %}
