(* The PLC of the oven example's rig.toml: hil drives the heater, which goes off if hil falls silent. *)
PROGRAM Oven
VAR
    (* Map these to the Modbus server. *)
    Temp : INT;                 (* 30001, in 0.1 degC *)
    Heat : INT;                 (* 40001, in 0.01 % *)
    Heartbeat : INT;            (* 40100 *)

    (* Map these to the I/O cards. *)
    Thermocouple : INT;
    Heater : INT;

    Watch : HilHeartbeat;
END_VAR

Watch(Watchdog := T#6s, Count := Heartbeat);
IF Watch.Discard THEN
    Heat := 0;                  (* each output's `safe`, as a raw number *)
END_IF;

Temp := Thermocouple;
Heater := LIMIT(0, Heat, 10000);
END_PROGRAM
