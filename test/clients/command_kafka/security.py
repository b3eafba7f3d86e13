"""Certificates, passwords and ACLs for the tests' broker."""

import subprocess

from confluent_kafka.admin import (
    AclBinding,
    AclBindingFilter,
    AclOperation,
    AclPermissionType,
    ResourcePatternType,
    ResourceType,
)

from broker import Listener, free_address
from pipe import results
from support.wait import PATIENCE, wait_until

USER, PASSWORD = "wal2json", "swordfish"

# A client of the plain listeners is anonymous, and may do anything.
SETTINGS = f"""
authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
super.users=User:ANONYMOUS
ssl.principal.mapping.rules=RULE:^CN=(.*)$/$1/
ssl.keystore.type=PEM
ssl.keystore.location={{folder}}/broker.both
ssl.truststore.type=PEM
ssl.truststore.location={{folder}}/ca.pem
listener.name.tls.ssl.client.auth=required
sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-512
listener.name.sasl.plain.sasl.jaas.config=\
org.apache.kafka.common.security.plain.PlainLoginModule required user_{USER}="{PASSWORD}";
listener.name.sasl.scram-sha-512.sasl.jaas.config=\
org.apache.kafka.common.security.scram.ScramLoginModule required;
"""


class Security:
    """The listener `tls` wants a client's certificate, and `sasl` a password over TLS."""

    def __init__(self, folder):
        self.folder = folder
        self.tls = Listener("TLS", "SSL", *[free_address()] * 2)
        self.sasl = Listener("SASL", "SASL_SSL", *[free_address()] * 2)
        signed = "-CA", "ca.pem", "-CAkey", "ca.key"
        self._make_certificate("ca")
        self._make_certificate("other-ca")
        self._make_certificate(USER, *signed)
        self._make_certificate("broker", *signed, "-addext", "subjectAltName=IP:127.0.0.1")
        parts = [(folder / name).read_text() for name in ("broker.key", "broker.pem")]
        (folder / "broker.both").write_text("".join(parts))

    def broker_settings(self):
        return SETTINGS.format(folder=self.folder)

    def _make_certificate(self, name, *more):
        key = "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"
        files = "-keyout", f"{name}.key", "-out", f"{name}.pem"
        command = "openssl", "req", "-x509", *key, *files, "-subj", f"/CN={name}", *more
        subprocess.run(command, cwd=self.folder, check=True, capture_output=True)


def grant(broker, kind, start, *rights):
    """Gives the user rights, such as "Write", on each resource whose name starts so."""
    resource = {"Topic": ResourceType.TOPIC, "TransactionalId": ResourceType.TRANSACTIONAL_ID}[kind]
    operations = {operation.name.replace("_", ""): operation for operation in AclOperation}
    who = resource, start, ResourcePatternType.PREFIXED, f"User:{USER}", "*"
    wanted = [
        AclBinding(*who, operations[each.upper()], AclPermissionType.ALLOW) for each in rights
    ]
    results(broker.admin().create_acls(wanted))
    theirs = AclBindingFilter(*who, AclOperation.ANY, AclPermissionType.ALLOW)
    wait_until(
        "the rights",
        lambda: set(wanted) <= set(broker.admin().describe_acls(theirs).result(PATIENCE)),
    )
