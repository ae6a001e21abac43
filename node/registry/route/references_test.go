package route_test

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"math/big"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/node/registry/route"
	"github.com/hubward/hubward/node/task"
)

var secret = &spokev1.LocalReference{Name: "s"}

func resolve(url string, connection spokev1.Connection, data map[string]string) ([]route.Route, error) {
	entry := task.Entry{Secrets: map[string]map[string][]byte{"s": {}}}
	for key, value := range data {
		entry.Secrets["s"][key] = []byte(value)
	}
	entry.Registries = []spokev1.Registry{{Name: "quay.io", Mirrors: []spokev1.Mirror{{URL: url, Connection: connection}}}}
	return route.Resolve(entry)
}

func TestADockerConfigYieldsOnlyTheServersOwnLogin(t *testing.T) {
	const config = `{"auths": {
		"https://index.docker.io/v1/": {"username": "hub", "password": "p"},
		"m.io":          {"auth": "aG9zdDpwOnE="},
		"m.io/team":     {"username": "team", "password": "p"},
		"http://m.io:5000/v2/": {"username": "port", "password": "p"}}}`
	for url, want := range map[string]string{
		"https://m.io": "host", "https://m.io:443/teams": "host", "https://m.io/team/cache": "team", "https://m.io/v2/team": "team",
		"https://m.io:5000": "port", "https://registry-1.docker.io": "hub",
		"https://m.io.example.com": "", "https://sub.m.io": "", "https://m.io:50": "",
	} {
		g := NewWithT(t)
		routes, err := resolve(url, spokev1.Connection{CredentialsSecretRef: secret}, map[string]string{".dockerconfigjson": config})
		if want == "" {
			g.Expect(err).To(MatchError(ContainSubstring("has no entry for")), url)
			continue
		}
		g.Expect(err).NotTo(HaveOccurred(), url)
		g.Expect(routes[0].Mirrors[0].Login.Username).To(Equal(want), url)
	}
}

func TestABadReferenceNamesTheFieldAndQuotesNothing(t *testing.T) {
	ca, client, login := spokev1.Connection{CASecretRef: secret}, spokev1.Connection{ClientCertSecretRef: secret}, spokev1.Connection{CredentialsSecretRef: secret}
	for _, c := range []struct {
		connection spokev1.Connection
		data       map[string]string
		want       string
	}{
		{ca, nil, `registries[quay.io].mirrors[0].caSecretRef: Secret "s" lacks the key ca.crt`},
		{spokev1.Connection{CAConfigMapRef: secret}, nil, `caConfigMapRef: ConfigMap "s" lacks the key ca.crt`},
		{ca, map[string]string{"ca.crt": "hush"}, "has no PEM certificate"},
		{client, map[string]string{"tls.crt": "hush"}, "lacks the key tls.key"},
		{client, map[string]string{"tls.crt": "hush", "tls.key": "hush"}, "does not hold a PEM certificate"},
		{login, map[string]string{"username": "hush"}, "lacks the key password"},
		{login, map[string]string{"username": "hush:", "password": "hush"}, "has a colon in the username"},
		{login, map[string]string{"username": "hush", "password": "hush\n"}, "has a line break"},
		{login, map[string]string{"username": "hush", "password": "hush\r\n \r\n "}, "has a line break"},
		{login, map[string]string{"username": "hush", "password": "hush\r"}, "has a line break"},
		{login, map[string]string{"username": "hush", "password": "\ufeffhush"}, "has a byte order mark"},
		{ca, map[string]string{"ca.crt": cert + strings.Replace(cert, "\n", "\nhush!", 1)}, "damaged PEM block, number 2 in ca.crt"},
		{login, map[string]string{".dockerconfigjson": "hush"}, "is not JSON"},
		{login, map[string]string{".dockerconfigjson": `{"auths": {"m.io": {"identitytoken": "hush"}}}`}, "has no username and password for m.io"},
	} {
		_, err := resolve("https://m.io", c.connection, c.data)
		NewWithT(t).Expect(err).To(MatchError(And(ContainSubstring(c.want), Not(ContainSubstring("hush")))))
	}
}

var cert, key = func() (string, string) {
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{SerialNumber: big.NewInt(1)}
	cert, _ := x509.CreateCertificate(nil, template, template, public, private)
	key, _ := x509.MarshalPKCS8PrivateKey(private)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})), string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))
}()

func TestPEMMeansTheSameHoweverItWasSaved(t *testing.T) {
	for name, save := range map[string]func(string) string{
		"CRLF":              func(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") },
		"a byte order mark": func(text string) string { return "\ufeff" + text },
		"no final newline":  strings.TrimSpace,
		"with its key":      func(text string) string { return text + strings.TrimPrefix(key, text) },
		"commented": func(text string) string {
			return "subject=CN\n# " + strings.ReplaceAll(cert, "\n", "\n# ") + "\n" + text
		},
	} {
		g := NewWithT(t)
		routes, err := resolve("https://m.io", spokev1.Connection{CASecretRef: secret, ClientCertSecretRef: secret},
			map[string]string{"ca.crt": save(cert) + save(cert), "tls.crt": save(cert), "tls.key": save(key)})
		g.Expect(err).NotTo(HaveOccurred(), name)
		s := routes[0].Mirrors[0]
		g.Expect([]string{string(s.CA), string(s.Cert), string(s.Key)}).To(Equal([]string{cert + cert, cert, key}), name)
	}
}

func TestLoginsThatOnlyLookWrong(t *testing.T) {
	for password, data := range map[string]map[string]string{
		"{\n}\n": {"username": "_json_key", "password": "{\n}\n"},
		"pw":     {".dockerconfigjson": "\ufeff" + `{"auths": {"m.io": {"auth": "dTpwdw"}}}`},
	} {
		g := NewWithT(t)
		routes, err := resolve("https://m.io", spokev1.Connection{CredentialsSecretRef: secret}, data)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(routes[0].Mirrors[0].Login.Password).To(Equal(password))
	}
}
