"""One function for each DVC stage: files in, files out."""
