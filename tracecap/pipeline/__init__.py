"""tracecap's verbs as functions, and the Recorder."""
