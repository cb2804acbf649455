"""The ground's end of the serial link. docs/link.md gives the wire format."""
