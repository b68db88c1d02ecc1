"""The pydantic models of everything that is read from people or stored."""
