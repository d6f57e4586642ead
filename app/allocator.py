"""A setting of the whole process, which is therefore left to programs of our own."""


def keep_freed_memory() -> None:
    """Spare each call the page faults of its tables, which take longer than to fill them.

    glibc keeps freed memory up to twice the largest block, below 32 MiB, that it has seen freed.
    """
    bytes(31 * 2**20)  # its pages are never touched
