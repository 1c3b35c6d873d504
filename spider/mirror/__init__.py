"""The mirror on disk: file names, atomic writes, relinking and archives. It knows no network."""
