"""Bodies in multipart/form-data, which hold a file beside a model."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from python_multipart import create_form_parser
from python_multipart.multipart import Field, File

from decoders import Cost
from decoders.common.service_errors import MalformedHttp
from decoders.errors import REQUEST, quoted

PIECE_BYTES = 2**18
NAME_LENGTH = 200
UNNAMED = "the file"


class Upload(NamedTuple):
    name: str  # as the client gave it: for messages, and to hint at the format
    content: bytes


def uploads(
    body: bytearray, media_type: str, fields: Sequence[str], admit: Callable[[Cost], None]
) -> list[Upload]:
    """The parts of a form that has exactly these fields. Nothing is written to disk.

    Where there is one field, the body may also be its content alone.
    """
    wanted = "Send a form with " + " and ".join(f"-F {field}=@FILE" for field in fields)
    if not media_type.lower().startswith("multipart/form-data"):
        if len(fields) == 1:
            admit(Cost(len(body), len(body)))
            return [Upload(UNNAMED, bytes(body))]
        raise MalformedHttp(f"The body is not multipart/form-data. {wanted}.")
    found: dict[str, Upload] = {}

    def keep(key: bytes | None, name: bytes | None, content: bytes) -> None:
        field = (key or b"").decode(errors="replace")
        if field not in fields or field in found:
            raise REQUEST.refuse(f"The form has a field too many, {quoted(field)}. {wanted}.")
        found[field] = Upload(
            (name or b"").decode(errors="replace")[-NAME_LENGTH:] or UNNAMED, content
        )

    def keep_text(part: Field) -> None:
        keep(part.field_name, None, part.value or b"")

    def keep_file(part: File) -> None:
        part.file_object.seek(0)
        keep(part.field_name, part.file_name, part.file_object.read())

    headers = {"Content-Type": media_type.encode("latin-1")}
    try:
        parser = create_form_parser(
            headers, keep_text, keep_file, {"MAX_MEMORY_FILE_SIZE": len(body)}
        )
        for start in range(0, len(body), PIECE_BYTES):
            piece = bytes(body[start : start + PIECE_BYTES])
            admit(Cost(100 * len(piece), 2 * len(piece)))
            parser.write(piece)
        parser.finalize()
    except ValueError:
        raise MalformedHttp(f"The body is not well-formed multipart/form-data. {wanted}.") from None
    if missing := [field for field in fields if field not in found]:
        raise REQUEST.refuse(f"The form lacks the field {quoted(missing[0])}. {wanted}.")
    return [found[field] for field in fields]
