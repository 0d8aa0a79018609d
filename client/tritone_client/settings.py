"""The settings of the parts that need no torch. Each is a flag of `tritone` and a TRITONE_* variable."""

import ipaddress
import socket
from typing import Annotated, Any

from pydantic import BeforeValidator, DirectoryPath, Field, NonNegativeFloat
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from tritone_client.errors import invalid


def listed(value: Any) -> Any:
    return [item.strip() for item in value.split(",") if item.strip()] if isinstance(value, str) else value


def paired(value: Any) -> Any:
    if isinstance(value, dict):
        return value
    pairs = [item.partition("=") for item in listed(value)]
    if not all(name and target for name, _, target in pairs):
        raise ValueError("write each as ALIAS=NAME")
    return {name.lower(): target for name, _, target in pairs}


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def family_of(host: str) -> socket.AddressFamily:
    return socket.AF_INET6 if ":" in host else socket.AF_INET


Several = Annotated[list[str], NoDecode, BeforeValidator(listed)]
Aliases = Annotated[dict[str, str], NoDecode, BeforeValidator(paired)]


class StoreSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="TRITONE_")

    state_dir: str = Field("~/.local/share/tritone", description="Where voices are kept: a folder or an fsspec URL.")


class GatewaySettings(StoreSettings):
    host: str = Field("127.0.0.1", description="The gateway's address. Any but loopback needs --api-key.")
    port: int = Field(8080, ge=1, le=65_535, description="The gateway's port.")
    api_key: str | None = Field(None, repr=False, description="The bearer token that callers of the gateway must send.")
    allow_anonymous: bool = Field(False, description="Serve any address and host name without --api-key.")
    allow_origin: Several = Field([], description="A website whose pages may call the gateway: https://example.com.")
    ref_audio_host: Several = Field([], description="HOST[:PORT] from which ref_audio may be fetched. Default: none.")
    ref_audio_dir: DirectoryPath | None = Field(None, description="A folder whose files ref_audio may name.")
    model_alias: Aliases = Field({}, description="ALIAS=NAME: another name for a model, such as tts-1-hd=big.")
    voice_alias: Aliases = Field({}, description="ALIAS=NAME: another name for a voice, such as alloy=ryan.")
    drain_seconds: NonNegativeFloat = Field(30, description="How long open requests may go on after SIGTERM.")

    def check_exposure(self) -> None:
        if not (is_loopback(self.host) or self.api_key or self.allow_anonymous):
            raise invalid("--host", f"{self.host} is open to other machines; add --api-key, or --allow-anonymous")
