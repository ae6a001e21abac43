package route_test

import (
	"testing"

	. "github.com/onsi/gomega"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/spoke/agent/registry/route"
	"github.com/hubward/hubward/spoke/agent/task"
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
		{login, map[string]string{".dockerconfigjson": "hush"}, "is not JSON"},
		{login, map[string]string{".dockerconfigjson": `{"auths": {"m.io": {"identitytoken": "hush"}}}`}, "has no username and password for m.io"},
	} {
		_, err := resolve("https://m.io", c.connection, c.data)
		NewWithT(t).Expect(err).To(MatchError(And(ContainSubstring(c.want), Not(ContainSubstring("hush")))))
	}
}
