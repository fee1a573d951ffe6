# The oven example against a virtual PLC, on this machine's loopback.
#
#   docker compose up --build
#   docker compose exec rig hil arm --data /data/oven
#
# For a real plant, take out `plc` and `depends_on`, and mount your own rig's folder.

x-hil: &hil
  image: hil
  build: { context: ../.., dockerfile: deploy/docker/Dockerfile }
  network_mode: host
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped

services:
  plc:
    <<: *hil
    command: [emulate, /rig/rig.toml]
    volumes: ["../../hil/examples/oven:/rig:ro"]

  rig:
    <<: *hil
    command: [run, /rig/rig.toml, --data, /data/oven, --listen, "127.0.0.1:8080"]
    volumes: ["../../hil/examples/oven:/rig:ro", "data:/data"]
    depends_on: [plc]
    ulimits: { rtprio: 49, memlock: -1 }
    # Time to write the safe values.
    stop_grace_period: 60s
    healthcheck:
      test: [CMD, python, -c, "import hil; hil.Client('/data/oven').get('/health')"]
      start_period: 120s

volumes:
  data:
