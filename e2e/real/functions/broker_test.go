//go:build real && linux

package functions_test

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"maps"
	"mime/multipart"
	"net"
	"net/http"
	"net/http/httptest"
	"net/textproto"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/util/cert"
)

// The network is the suite's own, so these ports are free.
const (
	brokerURL = "pulsar+ssl://127.0.0.1:6651"
	webURL    = "https://127.0.0.1:8443"
)

// broker is a standalone Pulsar, and an OAuth 2.0 issuer of its tokens.
type broker struct {
	caFile, token string
	ca            []byte
	web           *http.Client

	// issuer also serves the folder code, under /code/.
	issuer *httptest.Server
}

func startBroker(dir string) *broker {
	Expect(os.MkdirAll(dir, 0o755)).To(Succeed())
	write := func(name string, data []byte) string {
		Expect(os.WriteFile(filepath.Join(dir, name), data, 0o600)).To(Succeed())
		return filepath.Join(dir, name)
	}
	// Pulsar 4's Java client checks the name that it finds for an address.
	chain, rsaKey, err := cert.GenerateSelfSignedCertKey("localhost", []net.IP{net.IPv4(127, 0, 0, 1)}, nil)
	Expect(err).NotTo(HaveOccurred())
	pair, err := tls.X509KeyPair(chain, rsaKey)
	Expect(err).NotTo(HaveOccurred())
	key, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	Expect(err).NotTo(HaveOccurred())
	roots, err := cert.NewPoolFromBytes(chain)
	Expect(err).NotTo(HaveOccurred())
	secret := []byte(rand.Text() + rand.Text())
	b := &broker{web: &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}, token: sign(secret), ca: chain}
	b.caFile = write("ca.crt", b.ca)

	conf := write("standalone.conf", []byte(strings.Join([]string{
		"clusterName=standalone", "advertisedAddress=127.0.0.1",
		"brokerServicePortTls=6651", "webServicePortTls=8443", "brokerServicePort=6650", "webServicePort=8080",
		"tlsCertificateFilePath=" + b.caFile,
		"tlsKeyFilePath=" + write("tls.key", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})),
		"authenticationEnabled=true", "authenticationProviders=org.apache.pulsar.broker.authentication.AuthenticationProviderToken",
		"tokenSecretKey=file://" + write("token.key", secret),
		"brokerClientAuthenticationPlugin=" + tokenPlugin, "brokerClientAuthenticationParameters=token:" + b.token,
		"enablePackagesManagement=true", "STORAGE_PATH=" + dir + "/packages",
		"packagesManagementStorageProvider=org.apache.pulsar.packages.management.storage.filesystem.FileSystemPackagesStorageProvider",
		"managedLedgerDefaultEnsembleSize=1", "managedLedgerDefaultWriteQuorum=1", "managedLedgerDefaultAckQuorum=1",
		"defaultRetentionTimeInMinutes=-1", "defaultRetentionSizeInMB=-1", "brokerDeleteInactiveTopicsEnabled=false",
		"allowLoopback=true", "journalSyncData=false", "diskUsageThreshold=0.999", "diskUsageWarnThreshold=0.999",
	}, "\n")))
	theLab.Supervise("pulsar", func() *exec.Cmd {
		cmd := exec.Command(pulsarHome+"/bin/pulsar", "standalone", "--no-functions-worker", "--no-stream-storage",
			"--metadata-dir", dir+"/metadata", "--bookkeeper-dir", dir+"/bookkeeper")
		cmd.Env = append(os.Environ(), quickJVM, "PULSAR_STANDALONE_CONF="+conf, "PULSAR_LOG_DIR="+dir,
			"PULSAR_MEM=-Xmx768m -XX:MaxDirectMemorySize=512m", "PULSAR_GC= ", "PULSAR_GC_LOG= ")
		return cmd
	})

	mux := http.NewServeMux()
	b.issuer = httptest.NewServer(mux)
	DeferCleanup(b.issuer.Close)
	mux.HandleFunc("/.well-known/openid-configuration", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"issuer":%q,"token_endpoint":%q}`, b.issuer.URL, b.issuer.URL+"/token")
	})
	mux.HandleFunc("POST /token", func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("client_secret") != clientSecret || r.FormValue("audience") != audience {
			http.Error(w, `{"error":"invalid_client"}`, http.StatusUnauthorized)
			return
		}
		fmt.Fprintf(w, `{"access_token":%q,"token_type":"Bearer","expires_in":3600}`, b.token)
	})
	mux.HandleFunc("/moved/{file}", func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, "/code/"+r.PathValue("file"), http.StatusFound)
	})
	mux.HandleFunc("/code/{file}", func(w http.ResponseWriter, r *http.Request) {
		http.ServeFile(w, r, filepath.Join(code, r.PathValue("file")))
	})
	return b
}

func sign(secret []byte) string {
	encode := base64.RawURLEncoding.EncodeToString
	claims := encode([]byte(`{"alg":"HS256"}`)) + "." + encode([]byte(`{"sub":"admin"}`))
	mac := hmac.New(sha256.New, secret)
	mac.Write([]byte(claims))
	return claims + "." + encode(mac.Sum(nil))
}

func (b *broker) awaitReady(ctx context.Context) {
	Eventually(ctx, func() ([]byte, error) {
		return b.call(ctx, http.MethodGet, "v2/namespaces/public", "", nil)
	}).Should(ContainSubstring("public/default"), "see %s/logs/pulsar", theLab.Dir)
}

// call uses the admin API.
func (b *broker) call(ctx context.Context, method, path, contentType string, body io.Reader) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, webURL+"/admin/"+path, body)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+b.token)
	if contentType != "" {
		request.Header.Set("Content-Type", contentType)
	}
	response, err := b.web.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode >= 300 {
		err = fmt.Errorf("%s %s: %s: %s", method, path, response.Status, answer)
	}
	return answer, err
}

type subscription struct {
	Type       string
	MsgBacklog int
	Consumers  []struct{}
}

func (b *broker) subscriptions(topic string) func(context.Context) (map[string]subscription, error) {
	return func(ctx context.Context) (map[string]subscription, error) {
		var stats struct{ Subscriptions map[string]subscription }
		answer, err := b.call(ctx, http.MethodGet, "v2/persistent/public/default/"+topic+"/stats", "", nil)
		if err == nil {
			err = json.Unmarshal(answer, &stats)
		}
		return stats.Subscriptions, err
	}
}

func (b *broker) subscriptionNames(ctx context.Context, topic string) []string {
	GinkgoHelper()
	found, err := b.subscriptions(topic)(ctx)
	Expect(err).NotTo(HaveOccurred())
	return slices.Collect(maps.Keys(found))
}

// upload puts a file of the folder code in the package service.
func (b *broker) upload(ctx context.Context, name, file string) {
	GinkgoHelper()
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	metadata, _ := form.CreatePart(textproto.MIMEHeader{"Content-Disposition": {`form-data; name="metadata"`}, "Content-Type": {"application/json"}})
	fmt.Fprint(metadata, `{"description":"example"}`)
	data, err := os.ReadFile(filepath.Join(code, file))
	Expect(err).NotTo(HaveOccurred())
	content, _ := form.CreateFormFile("file", file)
	Expect(content.Write(data)).To(Equal(len(data)))
	Expect(form.Close()).To(Succeed())
	Expect(b.call(ctx, http.MethodPost, "v3/packages/function/public/default/"+name, form.FormDataContentType(), &body)).Error().NotTo(HaveOccurred())
}

func (b *broker) client(ctx context.Context, verb, topic string, in []byte) ([]byte, error) {
	cmd := exec.CommandContext(ctx, venv+"/bin/python", "testdata/client.py", brokerURL, b.caFile, b.token, verb, topic)
	cmd.Stdin, cmd.Stderr = bytes.NewReader(in), GinkgoWriter
	return cmd.Output()
}

func (b *broker) send(ctx context.Context, topic string, messages ...string) {
	GinkgoHelper()
	in, err := json.Marshal(messages)
	Expect(err).NotTo(HaveOccurred())
	Expect(b.client(ctx, "send", topic, in)).Error().NotTo(HaveOccurred())
}

// messages returns a function that reads all that a topic has ever got, sorted.
func (b *broker) messages(topic string) func(context.Context) ([]string, error) {
	return func(ctx context.Context) (messages []string, _ error) {
		out, err := b.client(ctx, "read", topic, nil)
		if err == nil {
			err = json.Unmarshal(out, &messages)
		}
		slices.Sort(messages)
		return messages, err
	}
}
