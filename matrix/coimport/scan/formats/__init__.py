"""Small readers for ELF, PE and Mach-O. They read only the loader's tables and trust no count or offset."""
