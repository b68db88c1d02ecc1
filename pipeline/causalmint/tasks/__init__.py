"""Each type of task defines its arrays, certificate, metrics, controls, rows and pages."""
