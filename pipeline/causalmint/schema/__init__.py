"""These pydantic models describe the documents that all layers share."""
