"""Any Cortex-M through its debug probe: the image runs in RAM, and frames pass through a mailbox."""
