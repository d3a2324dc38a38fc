"""The sizes past which input is refused. Each is a setting: `max_rows` is SOFTMEANS_MAX_ROWS."""

from pydantic import BaseModel, ByteSize, PositiveInt


class Limits(BaseModel):
    max_body_size: ByteSize = ByteSize(1 << 30)
    max_upload_size: ByteSize = ByteSize(8 << 30)
    max_unpacked_size: ByteSize = ByteSize(8 << 30)
    max_compression_ratio: PositiveInt = 200
    max_rows: PositiveInt = 100_000_000
    max_columns: PositiveInt = 50_000
    max_clusters: PositiveInt = 2_000
    max_levels: PositiveInt = 100_000
    max_nesting: PositiveInt = 32
