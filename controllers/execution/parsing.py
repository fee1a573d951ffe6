"""Why a TOML or JSON text could not be parsed, in words for whoever wrote it."""


def why_unparsed(error: ValueError | RecursionError) -> str:
    if isinstance(error, RecursionError):
        return "its tables or lists are nested too deeply"
    # Python's own words for this are advice to a programmer.
    return "a number in it has thousands of digits" if "int_max_str_digits" in str(error) else str(error)
