"""From summaries to tests and verdicts, as functions from frame to frame."""
