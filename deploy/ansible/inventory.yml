rigs:
  hosts:
    localhost:
      ansible_connection: local
      hil_rigs:
        - name: oven
          files: "{{ playbook_dir }}/../../hil/examples/oven"
          options: --listen 127.0.0.1:8080
