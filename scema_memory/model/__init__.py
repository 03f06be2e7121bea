"""What a memory is and how it changes. Pure: no files, no clock."""
