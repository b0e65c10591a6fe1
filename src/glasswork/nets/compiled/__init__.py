"""The engine for dense stacks: each epoch is one compiled call over flat float32 buffers."""
