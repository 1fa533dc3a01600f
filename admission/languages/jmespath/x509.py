"""Certificates and signing requests, in the shape that Go's `crypto/x509` types take as JSON."""

import base64
import warnings
from collections.abc import Iterable
from typing import Any
from urllib.parse import unquote, urlsplit

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPublicKey
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from cryptography.utils import CryptographyDeprecationWarning
from cryptography.x509.oid import AuthorityInformationAccessOID, NameOID

from admission.languages.jmespath.text import to_number
from admission.values import Json, JsonObject

_NAME_LISTS = {
    "Country": NameOID.COUNTRY_NAME,
    "Organization": NameOID.ORGANIZATION_NAME,
    "OrganizationalUnit": NameOID.ORGANIZATIONAL_UNIT_NAME,
    "Locality": NameOID.LOCALITY_NAME,
    "Province": NameOID.STATE_OR_PROVINCE_NAME,
    "StreetAddress": NameOID.STREET_ADDRESS,
    "PostalCode": NameOID.POSTAL_CODE,
}
_KEY_USAGES = (
    *("digital_signature", "content_commitment", "key_encipherment", "data_encipherment"),
    *("key_agreement", "key_cert_sign", "crl_sign", "encipher_only", "decipher_only"),
)
# Go numbers these by their place.
_EXTENDED_USAGES = (
    "2.5.29.37.0",
    *(f"1.3.6.1.5.5.7.3.{number}" for number in range(1, 10)),
    *("1.3.6.1.4.1.311.10.3.3", "2.16.840.1.113730.4.1", "1.3.6.1.4.1.311.2.1.22", "1.3.6.1.4.1.311.61.1.1"),
)
_SIGNATURE_ALGORITHMS = {
    **{f"1.2.840.113549.1.1.{arc}": code for arc, code in {4: 2, 5: 3, 11: 4, 12: 5, 13: 6}.items()},
    **{f"1.2.840.10045.4.{arc}": code for arc, code in {"1": 9, "3.2": 10, "3.3": 11, "3.4": 12}.items()},
    "1.3.101.112": 16,
}
_PSS_ALGORITHMS = {"sha256": 13, "sha384": 14, "sha512": 15}

# Some trusted roots have the serial number 0. Their readers can do nothing about it.
warnings.filterwarnings("ignore", "Parsed a serial number", CryptographyDeprecationWarning, __name__)


def describe(pem: str) -> JsonObject:
    """Raises ValueError. As in Kyverno, the key must be RSA."""
    try:
        if "CERTIFICATE REQUEST-----" in pem:
            return _request(x509.load_pem_x509_csr(pem.encode()))
        return _certificate(x509.load_pem_x509_certificate(pem.encode()))
    except (
        x509.DuplicateExtension,
        x509.InvalidVersion,
        x509.UnsupportedGeneralNameType,
        UnsupportedAlgorithm,
    ) as error:
        raise ValueError(str(error)) from None


def _base64(data: bytes | None) -> str | None:
    return None if data is None else base64.b64encode(data).decode()


def _listed(items: Iterable[Json]) -> list[Json] | None:
    return list(items) or None


def _arcs(oid: x509.ObjectIdentifier) -> list[int]:
    return [int(arc) for arc in oid.dotted_string.split(".")]


def _extension(extensions: x509.Extensions, kind: type) -> Any:
    return next((extension.value for extension in extensions if isinstance(extension.value, kind)), None)


def _values(names: Iterable[x509.GeneralName] | None, kind: type) -> list[str]:
    return [str(name.value) for name in names or () if isinstance(name, kind)]


def _name(name: x509.Name) -> JsonObject:
    def values(oid: x509.ObjectIdentifier) -> list[str]:
        return [str(attribute.value) for attribute in name.get_attributes_for_oid(oid)]

    return {
        **{field: _listed(values(oid)) for field, oid in _NAME_LISTS.items()},
        "CommonName": ["", *values(NameOID.COMMON_NAME)][-1],
        "SerialNumber": ["", *values(NameOID.SERIAL_NUMBER)][-1],
        "Names": _listed({"Type": _arcs(part.oid), "Value": str(part.value)} for part in name),
        "ExtraNames": None,
    }


def _url(text: str) -> JsonObject:
    url = urlsplit(text)
    is_opaque = not url.netloc and not url.path.startswith("/")
    return {
        "Scheme": url.scheme,
        "Opaque": url.path if is_opaque else "",
        "User": {} if "@" in url.netloc else None,
        "Host": url.netloc.rpartition("@")[2],
        "Path": "" if is_opaque else unquote(url.path),
        "RawQuery": url.query,
        "Fragment": unquote(url.fragment),
        **dict.fromkeys(("RawPath", "RawFragment"), ""),
        **dict.fromkeys(("OmitHost", "ForceQuery"), False),
    }


def _signed(signed: x509.Certificate | x509.CertificateSigningRequest) -> JsonObject:
    key = signed.public_key()
    if not isinstance(key, RSAPublicKey):
        raise ValueError("the key is not an RSA key")
    names = _extension(signed.extensions, x509.SubjectAlternativeName)
    algorithm = _SIGNATURE_ALGORITHMS.get(signed.signature_algorithm_oid.dotted_string, 0)
    if signed.signature_algorithm_oid == x509.SignatureAlgorithmOID.RSASSA_PSS:
        algorithm = _PSS_ALGORITHMS.get(getattr(signed.signature_hash_algorithm, "name", ""), 0)
    return {
        "Raw": _base64(signed.public_bytes(Encoding.DER)),
        "RawSubject": _base64(signed.subject.public_bytes()),
        "RawSubjectPublicKeyInfo": _base64(key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)),
        "Signature": _base64(signed.signature),
        "SignatureAlgorithm": algorithm,
        "PublicKey": {"N": str(key.public_numbers().n), "E": key.public_numbers().e},
        "PublicKeyAlgorithm": 1,
        "Subject": _name(signed.subject),
        "Extensions": _listed(
            {"Id": _arcs(each.oid), "Critical": each.critical, "Value": _base64(each.value.public_bytes())}
            for each in signed.extensions
        ),
        "ExtraExtensions": None,
        "DNSNames": _listed(_values(names, x509.DNSName)),
        "EmailAddresses": _listed(_values(names, x509.RFC822Name)),
        "IPAddresses": _listed(_values(names, x509.IPAddress)),
        "URIs": _listed(map(_url, _values(names, x509.UniformResourceIdentifier))),
    }


def _request(request: x509.CertificateSigningRequest) -> JsonObject:
    return {
        **_signed(request),
        "RawTBSCertificateRequest": _base64(request.tbs_certrequest_bytes),
        "Version": 0,
        "Attributes": None,
    }


def _certificate(certificate: x509.Certificate) -> JsonObject:
    extensions = certificate.extensions
    subject_key = _extension(extensions, x509.SubjectKeyIdentifier)
    authority_key = _extension(extensions, x509.AuthorityKeyIdentifier)
    return {
        **_signed(certificate),
        **_usages(extensions),
        **_constraints(extensions),
        **_policies(extensions),
        **_locations(extensions),
        "RawTBSCertificate": _base64(certificate.tbs_certificate_bytes),
        "RawIssuer": _base64(certificate.issuer.public_bytes()),
        "Version": certificate.version.value + 1,
        "SerialNumber": to_number(float(certificate.serial_number)),
        "Issuer": _name(certificate.issuer),
        "NotBefore": certificate.not_valid_before_utc.isoformat().replace("+00:00", "Z"),
        "NotAfter": certificate.not_valid_after_utc.isoformat().replace("+00:00", "Z"),
        "SubjectKeyId": _base64(subject_key and subject_key.digest),
        "AuthorityKeyId": _base64(authority_key and authority_key.key_identifier),
        "UnhandledCriticalExtensions": _listed(
            _arcs(each.oid)
            for each in extensions
            if each.critical and isinstance(each.value, x509.UnrecognizedExtension)
        ),
    }


def _usages(extensions: x509.Extensions) -> JsonObject:
    usage = _extension(extensions, x509.KeyUsage)
    # The last two bits may be read only together with key agreement.
    readable = () if usage is None else _KEY_USAGES if usage.key_agreement else _KEY_USAGES[:-2]
    extended = list(_extension(extensions, x509.ExtendedKeyUsage) or ())
    known = [oid for oid in extended if oid.dotted_string in _EXTENDED_USAGES]
    return {
        "KeyUsage": sum(1 << bit for bit, name in enumerate(readable) if getattr(usage, name)),
        "ExtKeyUsage": _listed(_EXTENDED_USAGES.index(oid.dotted_string) for oid in known),
        "UnknownExtKeyUsage": _listed(_arcs(oid) for oid in extended if oid not in known),
    }


def _count(field: str, number: int | None, absent: int = 0) -> JsonObject:
    return {field: absent if number is None else number, f"{field}Zero": number == 0}


def _constraints(extensions: x509.Extensions) -> JsonObject:
    basic = _extension(extensions, x509.BasicConstraints)
    names = _extension(extensions, x509.NameConstraints)
    fields = {
        "BasicConstraintsValid": basic is not None,
        "IsCA": bool(basic and basic.ca),
        **_count("MaxPathLen", basic and basic.path_length, absent=-1 if basic else 0),
        "PermittedDNSDomainsCritical": any(each.critical and each.value is names for each in extensions),
    }
    sides = {"Permitted": names and names.permitted_subtrees, "Excluded": names and names.excluded_subtrees}
    for side, subtrees in sides.items():
        fields[f"{side}DNSDomains"] = _listed(_values(subtrees, x509.DNSName))
        fields[f"{side}EmailAddresses"] = _listed(_values(subtrees, x509.RFC822Name))
        fields[f"{side}URIDomains"] = _listed(_values(subtrees, x509.UniformResourceIdentifier))
        fields[f"{side}IPRanges"] = _listed(
            {"IP": str(name.value.network_address), "Mask": _base64(name.value.netmask.packed)}  # type: ignore[union-attr]
            for name in subtrees or ()
            if isinstance(name, x509.IPAddress)
        )
    return fields


def _policies(extensions: x509.Extensions) -> JsonObject:
    policies = [policy.policy_identifier for policy in _extension(extensions, x509.CertificatePolicies) or ()]
    limits = _extension(extensions, x509.PolicyConstraints)
    inhibit = _extension(extensions, x509.InhibitAnyPolicy)
    return {
        "Policies": _listed(oid.dotted_string for oid in policies),
        "PolicyIdentifiers": _listed(map(_arcs, policies)),
        "PolicyMappings": None,
        **_count("InhibitAnyPolicy", inhibit and inhibit.skip_certs),
        **_count("InhibitPolicyMapping", limits and limits.inhibit_policy_mapping),
        **_count("RequireExplicitPolicy", limits and limits.require_explicit_policy),
    }


def _locations(extensions: x509.Extensions) -> JsonObject:
    access = _extension(extensions, x509.AuthorityInformationAccess) or ()
    points = _extension(extensions, x509.CRLDistributionPoints) or ()

    def urls(names: Iterable[x509.GeneralName]) -> list[str] | None:
        return _listed(_values(names, x509.UniformResourceIdentifier))

    def served(method: x509.ObjectIdentifier) -> list[str] | None:
        return urls(entry.access_location for entry in access if entry.access_method == method)

    return {
        "OCSPServer": served(AuthorityInformationAccessOID.OCSP),
        "IssuingCertificateURL": served(AuthorityInformationAccessOID.CA_ISSUERS),
        "CRLDistributionPoints": urls(name for point in points for name in point.full_name or ()),
    }
