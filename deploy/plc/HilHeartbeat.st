(* Watches the count that hil writes while it is armed.
   Call it in every cycle, before anything uses what hil has written. The cycle must be shorter than the time
   between two beats, or the count of 1 that clears the latch can pass unseen. *)
FUNCTION_BLOCK HilHeartbeat
VAR_INPUT
    Watchdog : TIME := T#6s;    (* the device's `watchdog` in the rig file *)
    FirstScan : BOOL;           (* the PLC's first-scan bit. Needed only if this instance is retained *)
END_VAR
VAR_IN_OUT
    Count : INT;                (* the device's `heartbeat` register *)
END_VAR
VAR_OUTPUT
    Alive : BOOL;               (* hil is armed, and its count moves *)
    Latched : BOOL;             (* hil has not been armed since the count stood still, or since power-up *)
    Discard : BOOL;             (* what hil wrote is stale: overwrite it with the safe values *)
END_VAR
VAR
    Started : BOOL;
    Seen : INT;
    Previous : INT;
    Standstill : TON;
END_VAR

(* Read once, since some PLCs serve Modbus in the middle of a cycle. *)
Seen := Count;

IF FirstScan OR NOT Started THEN
    (* A count that outlasted a power cut proves nothing, even if it is 1. *)
    Started := TRUE;
    (* A hil that is still armed may write before it has seen the restart, so only a new arming counts. *)
    Latched := TRUE;
    Discard := TRUE;
ELSE
    IF Seen = 1 THEN
        Latched := FALSE;
    END_IF;
    IF Seen <> Previous THEN
        Standstill(IN := FALSE, PT := Watchdog);
    END_IF;
    Standstill(IN := Seen <> 0, PT := Watchdog);
    Latched := Latched OR Standstill.Q;
    Discard := Latched;
END_IF;

(* A count that is 0 already is not written, so that a 1 which has just arrived is kept. *)
IF Discard AND Seen <> 0 THEN
    Seen := 0;
    Count := 0;
END_IF;
Previous := Seen;
Alive := Seen <> 0;
END_FUNCTION_BLOCK
