"""The webhook's certificate: made here under a CA of its own, or put there by someone else."""

import ipaddress
import logging
import secrets
import ssl
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID

from admission.base.data_folder import DataDir
from admission.base.errors import PolicyError
from admission.releases.disk_copy import replace_file

LIFETIME = timedelta(days=3650)
RENEWAL = timedelta(days=365)
"""With less than this left, a new one is made."""
VALID_FROM = datetime(2025, 1, 1, tzinfo=UTC)
"""So that the apiserver also takes a certificate that was made while our clock was ahead."""
LOOPBACK = ("localhost", "127.0.0.1", "::1")

CERTIFICATE, KEY, CA, CA_KEY = "tls.crt", "tls.key", "ca.crt", "ca.key"
Files = dict[str, bytes]

_PEM = serialization.Encoding.PEM

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class KeyPair:
    certificate: Path
    key: Path

    @classmethod
    def in_folder(cls, folder: Path, stem: str = "tls") -> "KeyPair":
        return cls(folder / f"{stem}.crt", folder / f"{stem}.key")

    def check(self) -> None:
        """Raises OSError unless both files load and belong together."""
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(self.certificate, self.key, password="")


def certificate_in(folder: Path, hosts: Iterable[str]) -> KeyPair:
    """A certificate with no ca.key beside it is someone else's, such as cert-manager's, and is left alone."""
    pair = KeyPair.in_folder(folder)
    try:
        if not pair.certificate.exists() or KeyPair.in_folder(folder, "ca").key.exists():
            _keep_own(folder, hosts)
        pair.check()
    except OSError as error:
        fix = "put a PEM certificate in tls.crt and its key in tls.key, or leave an empty folder to write in"
        raise PolicyError(f"{folder} holds no usable certificate: {error.strerror}", fix=fix) from None
    return pair


def check_client_ca(path: Path) -> None:
    try:
        x509.load_pem_x509_certificates(path.read_bytes())
    except ValueError:
        fix = "give the CA that signed the apiserver's client certificate"
        raise PolicyError(f"{path} holds no PEM certificate", place="--client-ca", fix=fix) from None


def save_file(path: Path, content: bytes) -> None:
    replace_file(path, content, 0o600 if path.suffix == ".key" else 0o644)


def served_file(data: DataDir) -> Path:
    """A copy of the certificate with which the webhook on this folder last started."""
    return data.run / "served.crt"


def new_files(hosts: Iterable[str]) -> Files:
    """A new CA, and a certificate from it."""
    authority = _make_authority()
    return authority | _make_server(authority, map(_general_name, hosts))


def is_ending(files: Files) -> bool:
    return min(end_of(files[name]) for name in (CERTIFICATE, CA)) - datetime.now(UTC) <= RENEWAL


def end_of(pem: bytes) -> datetime:
    return x509.load_pem_x509_certificate(pem).not_valid_after_utc


def fingerprint(pem: bytes) -> str:
    return x509.load_pem_x509_certificate(pem).fingerprint(hashes.SHA256()).hex()


def hosts_of(pem: bytes) -> list[str]:
    values = (extension.value for extension in x509.load_pem_x509_certificate(pem).extensions)
    return [str(n.value) for value in values if isinstance(value, x509.SubjectAlternativeName) for n in value]


def fault_of(files: Files, host: str) -> str | None:
    """Why the apiserver, trusting this CA, would refuse this certificate for that host."""
    try:
        chain, authorities = (x509.load_pem_x509_certificates(files[name]) for name in (CERTIFICATE, CA))
        key = serialization.load_pem_private_key(files[KEY], None)
    except (ValueError, TypeError):
        return f"it needs {CERTIFICATE}, {KEY} and {CA}, in PEM and with no password"
    if key.public_key() != chain[0].public_key():
        return f"{KEY} is not the key of {CERTIFICATE}"
    if not {host, f"*.{host.partition('.')[2]}"} & set(hosts_of(files[CERTIFICATE])):
        return f"{CERTIFICATE} lacks the name {host}"
    if not chain[0].not_valid_before_utc <= datetime.now(UTC) < chain[0].not_valid_after_utc:
        return f"{CERTIFICATE} has expired, or is not valid yet"
    if not any(_vouches(authority, link) for authority in authorities for link in chain):
        return f"{CA} did not sign {CERTIFICATE}"
    return None


def _vouches(authority: x509.Certificate, certificate: x509.Certificate) -> bool:
    try:
        certificate.verify_directly_issued_by(authority)
    except (ValueError, TypeError, InvalidSignature):
        return certificate == authority
    return True


def _keep_own(folder: Path, hosts: Iterable[str]) -> None:
    """Makes only what is missing, damaged, about to expire or short of a name, so the CA stays."""
    folder.mkdir(mode=0o700, exist_ok=True)
    authority, server = KeyPair.in_folder(folder, "ca"), KeyPair.in_folder(folder)
    if (issuer := _sound(authority)) is None:
        if authority.certificate.exists():
            log.warning("%s is damaged or about to expire, and is replaced", authority.certificate)
        _save(folder, made := _make_authority())
        issuer = x509.load_pem_x509_certificate(made[CA])
    names = [_general_name(host) for host in dict.fromkeys((*LOOPBACK, *hosts))]
    if not _serves(_sound(server), issuer, names):
        _save(folder, _make_server({name: (folder / name).read_bytes() for name in (CA, CA_KEY)}, names))


def _sound(pair: KeyPair) -> x509.Certificate | None:
    try:
        pair.check()
    except PermissionError:
        raise
    except OSError:
        return None
    certificate = x509.load_pem_x509_certificate(pair.certificate.read_bytes())
    return certificate if certificate.not_valid_after_utc - datetime.now(UTC) > RENEWAL else None


def _serves(leaf: x509.Certificate | None, issuer: x509.Certificate, names: list[x509.GeneralName]) -> bool:
    if leaf is None:
        return False
    values = {type(extension.value): extension.value for extension in leaf.extensions}
    covered = values.get(x509.SubjectAlternativeName, ())
    return values.get(x509.AuthorityKeyIdentifier) == _key_of(issuer) and set(names) <= set(covered)


def _make_authority() -> Files:
    key = ec.generate_private_key(ec.SECP256R1())
    # So that the two in a bundle can be told apart.
    name = x509.Name.from_rfc4514_string(f"CN=Gatehouse CA {secrets.token_hex(4)}")
    signs_certificates = x509.KeyUsage(
        key_cert_sign=True,
        crl_sign=True,
        digital_signature=False,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        encipher_only=False,
        decipher_only=False,
    )
    builder = (
        _builder(key, name, name)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(signs_certificates, critical=True)
    )
    return {CA_KEY: _key_text(key), CA: builder.sign(key, hashes.SHA256()).public_bytes(_PEM)}


def _make_server(authority: Files, names: Iterable[x509.GeneralName]) -> Files:
    issuer = x509.load_pem_x509_certificate(authority[CA])
    key = ec.generate_private_key(ec.SECP256R1())
    builder = (
        _builder(key, x509.Name.from_rfc4514_string("CN=Gatehouse webhook"), issuer.subject)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(x509.SubjectAlternativeName(names), critical=False)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .add_extension(_key_of(issuer), critical=False)
    )
    signer = serialization.load_pem_private_key(authority[CA_KEY], None)
    certificate = builder.sign(signer, hashes.SHA256())  # type: ignore[arg-type]
    return {KEY: _key_text(key), CERTIFICATE: certificate.public_bytes(_PEM)}


def _key_of(issuer: x509.Certificate) -> x509.AuthorityKeyIdentifier:
    return x509.AuthorityKeyIdentifier.from_issuer_public_key(issuer.public_key())  # type: ignore[arg-type]


def _builder(key: ec.EllipticCurvePrivateKey, name: x509.Name, issuer: x509.Name) -> x509.CertificateBuilder:
    now = datetime.now(UTC)
    return x509.CertificateBuilder(
        issuer_name=issuer,
        subject_name=name,
        public_key=key.public_key(),
        serial_number=x509.random_serial_number(),
        not_valid_before=min(now - timedelta(hours=1), VALID_FROM),
        not_valid_after=now + LIFETIME,
    ).add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)


def _key_text(key: ec.EllipticCurvePrivateKey) -> bytes:
    return key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())


def _save(folder: Path, files: Files) -> None:
    for name, content in files.items():
        save_file(folder / name, content)


def _general_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host.encode("idna").decode())
