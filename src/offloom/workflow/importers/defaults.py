"""What the importer assumes where neither a file nor an option says."""

NODES = 4
REFERENCE_HZ = 1e9
LINK_BPS = 1e9
CYCLES_PER_SIZE = 1.0
HORIZON_S = 10.0
STAGES = 8
