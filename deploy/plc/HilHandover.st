(* Lends the outputs of the PLC's own loops to hil, for as long as it asks and lives.
   Call it straight after HilHeartbeat. Then, for each output:
   - while Granted, drive it from hil's register, and make the loop track that;
   - otherwise drive it from the loop, and copy the loop's output to hil's register. *)
FUNCTION_BLOCK HilHandover
VAR_INPUT
    Alive : BOOL;               (* from HilHeartbeat *)
    Discard : BOOL;             (* from HilHeartbeat *)
END_VAR
VAR_IN_OUT
    Request : BOOL;             (* `handover.request` in the rig file *)
END_VAR
VAR_OUTPUT
    Granted : BOOL;             (* `handover.granted` *)
END_VAR

(* Left standing, a dead run's request would be granted to the next heartbeat, which has not asked. *)
IF Discard AND Request THEN
    Request := FALSE;
END_IF;
Granted := Request AND Alive;
END_FUNCTION_BLOCK
