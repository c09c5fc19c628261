"""The machine, the interpreter and the code that a run is made with."""
