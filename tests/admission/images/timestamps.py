"""A timestamp authority under RFC 3161, which tells whatever time a test asks for."""

import time

from cryptography import x509

from tests.admission.images.authority import encoded, new_key, pem, sha256, sign


def der(tag, *parts):
    content = b"".join(parts)
    size = len(content).to_bytes((len(content).bit_length() + 7) // 8 or 1)
    return bytes([tag]) + (size if len(content) < 128 else bytes([128 + len(size)]) + size) + content


def sequence(*parts):
    return der(0x30, *parts)


def integer(number):
    return der(2, number.to_bytes(number.bit_length() // 8 + 1))


def oid(text):
    return der(6, bytes.fromhex(text))


SHA256, ECDSA = sequence(oid("608648016503040201")), sequence(oid("2a8648ce3d040302"))
SIGNED_DATA, TST_INFO = oid("2a864886f70d010702"), oid("2a864886f70d0109100104")
CONTENT_TYPE, MESSAGE_DIGEST = oid("2a864886f70d010903"), oid("2a864886f70d010904")


class TimestampAuthority:
    def __init__(self, authority, at):
        self.key, self.at = new_key(), at
        self.certificate = authority.issue(self.key, at=at, published=False, usage=x509.OID_TIME_STAMPING)
        self.chain = pem(self.certificate) + pem(authority.root)

    def stamp(self, data):
        moment = der(0x18, time.strftime("%Y%m%d%H%M%SZ", time.gmtime(self.at)).encode())
        told = sequence(integer(1), oid("2a03"), sequence(SHA256, der(4, sha256(data))), integer(1), moment)
        attributes = (
            sequence(CONTENT_TYPE, der(0x31, TST_INFO)),
            sequence(MESSAGE_DIGEST, der(0x31, der(4, sha256(told)))),
        )
        name = sequence(self.certificate.issuer.public_bytes(), integer(self.certificate.serial_number))
        value = der(4, sign(self.key, der(0x31, *attributes)))
        signer = sequence(integer(1), name, SHA256, der(0xA0, *attributes), ECDSA, value)
        content, certificates = sequence(TST_INFO, der(0xA0, der(4, told))), encoded(self.certificate)
        signed = sequence(integer(3), der(0x31, SHA256), content, der(0xA0, certificates), der(0x31, signer))
        return sequence(sequence(integer(0)), sequence(SIGNED_DATA, der(0xA0, signed)))
