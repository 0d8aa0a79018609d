"""Every limit. docs/api.md has the same table."""

MAX_TEXT_CHARACTERS = 10_000
MAX_INSTRUCTION_CHARACTERS = 4_096  # as OpenAI's
MAX_TRANSCRIPT_CHARACTERS = 2_000
MAX_NAME_CHARACTERS = 200
MAX_OPTIONS_BYTES = 1 << 20

MAX_REFERENCE_BYTES = 32 << 20
MIN_REFERENCE_SECONDS = 1
MAX_REFERENCE_SECONDS = 60

MAX_AUDIO_SECONDS = 600  # Triton keeps every chunk of a request in memory until the request ends
MAX_CHUNK_FRAMES = 16
MAX_GENERATION_SECONDS = 120  # of a live text or a designed voice, whose generations are not kept short
MAX_BOOK_CHARACTERS = 5_000_000  # which the client spreads over requests
MAX_OVERRUN = 2  # times MAX_AUDIO_SECONDS, for speech that is slower than the estimate
LIVE_IDLE_SECONDS = 60  # that a live stream waits for text

# The gateway and the voice store
MAX_VOICES = 1_000
MAX_VOICE_NAME_BYTES = 64
MAX_EMBEDDING_WIDTH = 4_096
MAX_BODY_BYTES = 48 << 20  # the largest clip in base64, and text
MAX_HELD_BODY_BYTES = 512 << 20  # over all open requests
MAX_GATEWAY_REQUESTS = 1_024
MAX_BATCH_ITEMS = 32
MAX_BATCH_CHARACTERS = 50_000
MAX_FETCH_SECONDS = 15
MAX_REDIRECTS = 5
MAX_SILENT_CALLER_SECONDS = 60  # between the pieces of a body, or a WebSocket's messages
MAX_STALLED_READER_SECONDS = 600
MAX_SOCKET_MESSAGE_BYTES = 4 << 20
MAX_PENDING_UTTERANCES = 256
MAX_OUTCOMES = 1_024
MAX_JSON_VALUES = 250_000
MAX_FIELDS = 100  # of one request
MAX_DESCRIBE_SECONDS = 10

MAX_PROMPT_CHARACTERS = 10_000
MAX_VIDEO_SIDE = 2048
MAX_VIDEO_FRAMES = 361
MAX_VIDEO_PIXELS = 400_000_000  # width x height x frames
MAX_VIDEO_STEPS = 200
MAX_VIDEO_PIECE_BYTES = 1 << 20  # gRPC clients refuse a response of over 4 MB
MAX_KEPT_VIDEOS = 1_000  # by the gateway, finished or not
MAX_KEPT_VIDEO_BYTES = 4 << 30  # beyond this, it starts no more
KEEP_VIDEO_SECONDS = 3_600  # from a video's end
