# The full path of the wheel to install, on the machine that runs Ansible: `pip wheel --no-deps .` makes it.
hil_wheel: ""
# Each has a `name`, the folder of `files` that holds its rig.toml, and perhaps `options` for `hil run` and a table
# `environment`, for passwords.
hil_rigs: []
hil_python: python3
# Such as "--no-index --find-links /srv/wheels", on a plant network.
hil_pip_options: ""
# A restart disarms a rig, so the play stops at one that is armed, unless this is true.
hil_restart_armed: false
# With a prefix, everything goes under that folder, and neither users nor systemd are touched.
hil_prefix: ""
