package route

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/node/task"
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
			return task.Errorf(reasons.InvalidReference, "%s.%s: %s %q %w", s.Field, r.field, r.kind, r.ref.Name, err)
		}
	}
	return s.setHeaders(spec.Headers)
}

func (s *Server) readCA(data map[string][]byte) (err error) {
	if s.CA, err = pemBlocks(data, "ca.crt", "CERTIFICATE"); err != nil {
		return err
	}
	if !x509.NewCertPool().AppendCertsFromPEM(s.CA) {
		return errors.New("has no PEM certificate in ca.crt")
	}
	return nil
}

func (s *Server) readKeyPair(data map[string][]byte) (err error) {
	if s.Cert, err = pemBlocks(data, "tls.crt", "CERTIFICATE"); err != nil {
		return err
	}
	if s.Key, err = pemBlocks(data, "tls.key", "PRIVATE KEY"); err != nil {
		return err
	}
	if _, err := tls.X509KeyPair(s.Cert, s.Key); err != nil {
		return errors.New("does not hold a PEM certificate in tls.crt and its key in tls.key")
	}
	return nil
}

// pemBlocks returns the blocks of one kind alone, so that a key pasted among
// certificates stays off the node. pem.Decode skips a block that does not
// start a line or is damaged, which would drop a CA from a bundle unnoticed.
func pemBlocks(data map[string][]byte, key, kind string) ([]byte, error) {
	if err := requireKeys(data, key); err != nil {
		return nil, err
	}
	const begin = "-----BEGIN "
	var blocks []byte
	for i, text := range strings.Split(pemComment.ReplaceAllString(string(data[key]), ""), begin)[1:] {
		block, _ := pem.Decode([]byte(begin + text))
		if block == nil {
			return nil, fmt.Errorf("has a damaged PEM block, number %d in %s", i+1, key)
		}
		if strings.HasSuffix(block.Type, kind) {
			blocks = append(blocks, pem.EncodeToMemory(block)...)
		}
	}
	return blocks, nil
}

// pemComment matches a line that is commented out, and the byte order mark
// of each file that went into a bundle.
var pemComment = regexp.MustCompile(`(?m)^\x{feff}?[ \t]*#.*|\x{feff}`)

func requireKeys(data map[string][]byte, keys ...string) error {
	for _, key := range keys {
		if len(data[key]) == 0 {
			return fmt.Errorf("lacks the key %s", key)
		}
	}
	return nil
}
