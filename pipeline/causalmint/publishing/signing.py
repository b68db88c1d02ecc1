"""Ed25519 keys as PEM files, and the DSSE envelope that carries a signature."""

import os
from pathlib import Path

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization as pem
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from securesystemslib.dsse import Envelope
from securesystemslib.exceptions import VerificationError
from securesystemslib.signer import CryptoSigner, Key, Signer, SSlibKey

from causalmint.errors import CausalmintError


def write_keys(private: Path) -> Key:
    """Write a new private key that only its owner can read, and `private`.pub."""
    public = Path(f"{private}.pub")
    for path in (private, public):
        if os.path.lexists(path):
            raise CausalmintError(f"{path} exists, and a key is never replaced. Give another path.")
    key = Ed25519PrivateKey.generate()
    private.parent.mkdir(parents=True, exist_ok=True)
    private.touch(mode=0o600, exist_ok=False)
    private.write_bytes(
        key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.NoEncryption())
    )
    public.write_bytes(
        key.public_key().public_bytes(pem.Encoding.PEM, pem.PublicFormat.SubjectPublicKeyInfo)
    )
    return SSlibKey.from_crypto(key.public_key())


def read_private_key(path: Path) -> Signer:
    try:
        return CryptoSigner(pem.load_pem_private_key(path.read_bytes(), password=None))
    except (ValueError, TypeError, UnsupportedAlgorithm):
        raise CausalmintError(
            f"{path} is not a private key without a password.\n"
            "Give the file that `causalmint keygen` wrote, not its .pub."
        ) from None


def read_public_key(path: Path) -> Key:
    try:
        return SSlibKey.from_crypto(pem.load_pem_public_key(path.read_bytes()))
    except (ValueError, UnsupportedAlgorithm):
        raise CausalmintError(
            f"{path} is not a public key. Give the .pub file that `causalmint keygen` wrote."
        ) from None


def signature_fault(envelope: Envelope, key: Key) -> str | None:
    """Why `key` does not vouch for the envelope, if it does not."""
    if not envelope.signatures:
        return "The release is unsigned, or its signature was removed."
    if key.keyid not in envelope.signatures:
        return (
            f"The release is signed by another key, {', '.join(envelope.signatures)}. "
            f"The one given is {key.keyid}."
        )
    try:
        envelope.verify([key], threshold=1)
    except VerificationError:
        return "The signature is not valid: the statement has changed since it was signed."
    return None
