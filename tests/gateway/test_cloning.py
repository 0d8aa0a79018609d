import base64
import shutil

import pytest

from tests.gateway.support import VOICES, events, refusal
from tests.gateway.test_store import STORED_V1
from tests.support.clips import audio_file, clip, data_uri, voiced
from tritone_client.voices import VoiceStore

QUICK = {"max_new_tokens": 3, "temperature": 0, "trim_silence": False}


def codes(gateway, **fields):
    response = gateway.speak("This is it.", **QUICK, stream_format="sse", return_codes=True, **fields)
    assert response.status_code == 200, response.text
    return list(events(response.iter_lines()))[-1]["codes"]


@pytest.fixture(scope="module")
def cloned(base):
    return base.speak(ref_audio=clip(2), **QUICK).codes


def test_a_stored_voice_speaks_everywhere_and_is_never_stale(cloning, base, cloned):
    assert cloning.upload("Narrator", clip(2), consent="c-1", speaker_description="<b>Calm</b>").json()["success"]
    assert codes(cloning, voice="narrator") == cloned == base.speak(voice="NARRATOR", **QUICK).codes
    assert codes(cloning, voice="alloy", model="house") == cloned
    listing = cloning.get(VOICES, params={"names_only": True}).json()
    (entry,) = (voice for voice in listing["uploaded_voices"] if voice["name"] == "narrator")
    assert "narrator" in listing["voices"] and (entry["consent"], entry["speaker_description"]) == (
        "c-1",
        "<b>Calm</b>",
    )

    other = audio_file(voiced(2, 210, 44_100), 44_100, "mp3", "libmp3lame", "stereo")
    cloning.upload("narrator", other, ref_text="This is it.")
    assert (
        codes(cloning, voice="narrator") == base.speak(ref_audio=other, ref_text="This is it.", **QUICK).codes != cloned
    )

    assert cloning.delete(f"{VOICES}/narrator").json()["success"]
    assert refusal(cloning.speak(voice="narrator")) == (400, "voice")
    assert refusal(cloning.delete(f"{VOICES}/narrator")) == (404, "voice")


def test_a_voice_is_made_used_and_deleted_by_the_id_that_openai_would_give(cloning, cloned):
    voice = cloning.upload("By Id", clip(2), consent="cons_1", type="audio_sample").json()
    assert (voice["object"], voice["type"], voice["created_at"] > 0) == ("audio.voice", "audio_sample", True)
    assert codes(cloning, voice={"id": voice["id"]}) == cloned
    deleted = cloning.delete(f"{VOICES}/{voice['id']}").json()
    assert (deleted["id"], deleted["object"], deleted["deleted"]) == (voice["id"], "audio.voice.deleted", True)


def test_a_voice_stored_in_the_first_format_speaks(cloning, base):
    shutil.copytree(STORED_V1, base.state_dir, dirs_exist_ok=True)
    voice = VoiceStore(str(STORED_V1)).get("zoë")
    assert codes(cloning, voice="Zoë") == base.speak(ref_audio=voice.audio, ref_text=voice.ref_text, **QUICK).codes
    assert cloning.delete(f"{VOICES}/zoë").status_code == 200


def test_an_embedding_can_be_stored(cloning, base):
    vector = [0.25] * cloning.get("/v1/models/speech").json()["embedding_width"]
    assert cloning.post(VOICES, data={"name": "vector", "speaker_embedding": str(vector)}).status_code == 200
    assert codes(cloning, voice="vector") == base.speak(speaker_embedding=vector, **QUICK).codes
    cloning.delete(f"{VOICES}/vector")


def test_bad_uploads_are_refused(cloning, clip_hosts, clips_dir):
    host = clip_hosts[1]
    playlists = [
        f"#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\nhttp://{host.host}/a.wav\n#EXT-X-ENDLIST\n",
        f"ffconcat version 1.0\nfile '{clips_dir}/link.wav'\n",
    ]
    too_long = audio_file(voiced(61, rate=8000), 8000, "flac", "flac")
    for audio in (b"", b"not audio", clip(0.3), too_long, *map(str.encode, playlists)):
        assert refusal(cloning.upload("bad", audio)) == (400, "audio_sample")
    for name in ("../up", ".hidden", "default", "x" * 65):
        assert refusal(cloning.upload(name, clip(1))) == (400, "name")
    assert not host.asked and "bad" not in cloning.get(VOICES).text


def test_every_way_to_give_a_clip(cloning, cloned, clip_hosts, clips_dir):
    url = f"http://{clip_hosts[0].host}"
    sources = data_uri(clip(2)), f"{url}/to/{url}/a.wav", "a é.wav", (clips_dir / "a é.wav").as_uri()
    for source in sources:
        assert codes(cloning, ref_audio=source, voice="nova") == cloned
    assert codes(cloning, ref_audio=[sources[0]]) == cloned
    assert codes(cloning, references=[{"audio_path": str(clips_dir / "a é.wav")}]) == cloned
    assert (
        codes(cloning, references=[{"data": base64.b64encode(clip(2)).decode(), "media_type": "audio/wav"}]) == cloned
    )


def test_clips_come_only_from_where_the_operator_allows(cloning, clip_hosts, clips_dir):
    allowed, other = (f"http://{server.host}" for server in clip_hosts)
    private = clips_dir.parent / "private.wav"
    urls = f"{other}/a.wav", f"{allowed}/to/{other}/a.wav", f"{allowed}@{clip_hosts[1].host}/a.wav"
    for source in (*urls, "../private.wav", "../absent.wav", "link.wav", str(private), private.as_uri()):
        assert refusal(cloning.speak(ref_audio=source)) == (403, "ref_audio"), source
    assert not clip_hosts[1].asked
    for source in (f"{allowed}/loop", f"{allowed}/endless", "absent.wav", ".", "nul\0", "data:,A", "data:,é"):
        assert refusal(cloning.speak(ref_audio=source)) == (400, "ref_audio"), source
