package route

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/spoke/agent/registry/fault"
	"github.com/hubward/hubward/spoke/agent/task"
)

// connect fills in how the node and the server trust each other. No error
// quotes a reference's content.
func (s *Server) connect(spec spokev1.Connection, entry task.Entry) error {
	s.SkipVerify, s.SecretCA = spec.InsecureSkipVerify, spec.CASecretRef != nil
	for _, r := range []struct {
		field, kind string
		ref         *spokev1.LocalReference
		objects     map[string]map[string][]byte
		read        func(map[string][]byte) error
	}{
		{"caConfigMapRef", "ConfigMap", spec.CAConfigMapRef, entry.ConfigMaps, s.readCA},
		{"caSecretRef", "Secret", spec.CASecretRef, entry.Secrets, s.readCA},
		{"clientCertSecretRef", "Secret", spec.ClientCertSecretRef, entry.Secrets, s.readKeyPair},
		{"credentialsSecretRef", "Secret", spec.CredentialsSecretRef, entry.Secrets, s.readLogin},
	} {
		if r.ref == nil {
			continue
		}
		if err := r.read(r.objects[r.ref.Name]); err != nil {
			return fault.InvalidReference.Errorf("%s.%s: %s %q %w", s.Field, r.field, r.kind, r.ref.Name, err)
		}
	}
	return s.setHeaders(spec.Headers)
}

// readCA keeps the certificates alone, so that a key pasted among them stays
// off the node.
func (s *Server) readCA(data map[string][]byte) error {
	if err := need(data, "ca.crt"); err != nil {
		return err
	}
	s.CA = nil
	for block, rest := pem.Decode(data["ca.crt"]); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			s.CA = append(s.CA, pem.EncodeToMemory(block)...)
		}
	}
	if !x509.NewCertPool().AppendCertsFromPEM(s.CA) {
		return errors.New("has no PEM certificate in ca.crt")
	}
	return nil
}

func (s *Server) readKeyPair(data map[string][]byte) error {
	if err := need(data, "tls.crt", "tls.key"); err != nil {
		return err
	}
	s.Cert, s.Key = line(data["tls.crt"]), line(data["tls.key"])
	if _, err := tls.X509KeyPair(s.Cert, s.Key); err != nil {
		return errors.New("does not hold a PEM certificate in tls.crt and its key in tls.key")
	}
	return nil
}

func need(data map[string][]byte, keys ...string) error {
	for _, key := range keys {
		if len(data[key]) == 0 {
			return fmt.Errorf("lacks the key %s", key)
		}
	}
	return nil
}

// line returns a copy of text that ends in one line break.
func line(text []byte) []byte { return append(bytes.Clone(bytes.TrimSpace(text)), '\n') }
