"""Methods are run, scored and compared here, in the same way for every type of task."""
