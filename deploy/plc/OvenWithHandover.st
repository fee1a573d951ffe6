(* The PLC of the oven example's handover.toml: its own PI loop holds the oven, and lends the heater to hil. *)
PROGRAM OvenWithHandover
VAR CONSTANT
    Cycle : REAL := 0.01;       (* of the task that runs this, in s *)
    Gain : REAL := 3.0;         (* % for each degC *)
    IntegralTime : REAL := 90.0;
END_VAR
VAR
    (* Map these to the Modbus server. *)
    Temp : INT;                 (* 30001, in 0.1 degC *)
    Heat : INT;                 (* 40001, in 0.01 % *)
    Heartbeat : INT;            (* 40100 *)
    Request : BOOL;             (* 00001 *)
    Granted : BOOL;             (* 10001 *)

    (* Map these to the I/O cards. *)
    Thermocouple : INT;
    Heater : INT;

    Setpoint : REAL := 500.0;
    Deviation : REAL;
    LastDeviation : REAL;
    Power : REAL;
    Watch : HilHeartbeat;
    Lend : HilHandover;
END_VAR

Watch(Watchdog := T#6s, Count := Heartbeat);
Lend(Alive := Watch.Alive, Discard := Watch.Discard, Request := Request);
Granted := Lend.Granted;
Temp := Thermocouple;

(* The loop adds changes to Power, so it goes on from wherever hil left that. *)
Deviation := Setpoint - INT_TO_REAL(Temp) / 10.0;
IF Granted THEN
    Power := INT_TO_REAL(Heat) / 100.0;
ELSE
    Power := Power + Gain * (Deviation - LastDeviation + Deviation * Cycle / IntegralTime);
END_IF;
LastDeviation := Deviation;
Power := LIMIT(0.0, Power, 100.0);

(* The PLC's own interlock, since hil's no longer act once it has handed back. A broken thermocouple reads -32768. *)
IF Temp > 12500 OR Temp < -500 THEN
    Power := 0.0;
    LastDeviation := 0.0;
END_IF;

Heater := REAL_TO_INT(Power * 100.0);
IF NOT Granted THEN
    Heat := Heater;
END_IF;
END_PROGRAM
