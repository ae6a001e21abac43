package registry_test

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/node/task"
)

func TestVerifyComesFirstAndGoesOnInTheBackground(t *testing.T) {
	onEachRuntime(t, func(n *node, file string) {
		var dead atomic.Bool
		answer := make(chan struct{})
		mirror := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			select {
			case <-answer:
			case <-r.Context().Done():
			}
			if dead.Load() || r.URL.Path != "/v2/library/busybox/manifests/latest" {
				w.WriteHeader(http.StatusBadGateway)
			}
			fmt.Fprint(w, `{"schemaVersion": 2}`)
		}))
		n.t.Cleanup(mirror.Close)
		woken := make(chan struct{}, 100)
		n.in.Wake, n.options.VerifyInterval = func() { woken <- struct{}{} }, 10*time.Millisecond
		n.restartAgent()
		e := entry("a", `[{name: docker.io, verify: {image: busybox}, mirrors: [{url: "`+mirror.URL+`", allowPullSecrets: true}]}]`)
		afterWaking := func() task.Result {
			n.Eventually(woken).Should(Receive())
			return n.result(e)
		}
		failed := be(spokev1.StateFailed, "VerifyFailed", "mirrors[0]: cannot fetch library/busybox:latest from "+mirror.URL+": it answers 502")

		before := n.tree()
		dead.Store(true)
		n.Expect(n.result(e)).To(be(spokev1.StateProgressing, "Verifying", ""))
		close(answer)
		n.Expect(afterWaking()).To(failed)
		n.Expect(n.tree()).To(Equal(before))

		dead.Store(false)
		n.Expect(afterWaking()).To(beReady())
		n.restartAgent()
		n.Expect(n.result(e)).To(beReady())
		n.Expect(afterWaking()).To(beReady())

		dead.Store(true)
		n.Expect(afterWaking()).To(failed)
		n.restartAgent()
		n.Expect(n.result(e)).To(failed)
		n.Expect(n.read(file)).To(ContainSubstring(mirror.Listener.Addr().String()))
		n.expectUndone(before)
	})
}

// guardedMirror serves any manifest to the user robot.
func guardedMirror(t *testing.T) *httptest.Server {
	mirror := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, _, _ := r.BasicAuth(); user != "robot" {
			w.WriteHeader(http.StatusUnauthorized)
		}
		fmt.Fprint(w, `{"schemaVersion": 2}`)
	}))
	t.Cleanup(mirror.Close)
	return mirror
}

func TestALoginThatAVersionRemovesIsNotUsedToVerifyIt(t *testing.T) {
	mirror := guardedMirror(t)
	mirror.Start()
	spec := `[{name: docker.io, verify: {image: busybox}, mirrors: [{url: "` + mirror.URL + `", %s}]}]`
	with, without := entry("a", fmt.Sprintf(spec, "credentialsSecretRef: {name: login}")), entry("a", fmt.Sprintf(spec, ""))

	n := newNode(t, "cri-o://1.34.1")
	n.Eventually(n.result).WithArguments(with).Should(beReady())
	working := n.tree()
	n.Eventually(n.result).WithArguments(without).Should(be(spokev1.StateFailed, "VerifyFailed", "set credentialsSecretRef; the previous version stays"))
	n.Expect(n.tree()).To(Equal(working))

	// The administrator's own login comes back, and does count.
	n = newNode(t, "cri-o://1.34.1")
	n.write(authJSON, fmt.Sprintf(`{"auths": {%q: {"auth": "cm9ib3Q6dGhlaXJz"}}}`, mirror.Listener.Addr()))
	n.Eventually(n.result).WithArguments(with).Should(beReady())
	n.Eventually(n.result).WithArguments(without).Should(beReady())
	n.Expect(n.read(authJSON)).To(ContainSubstring("cm9ib3Q6dGhlaXJz"))
}

func TestACAThatAVersionRemovesIsNotUsedToVerifyIt(t *testing.T) {
	mirror := guardedMirror(t)
	mirror.StartTLS()
	spec := `[{name: docker.io, verify: {image: busybox}, mirrors: [{url: "` + mirror.URL + `", credentialsSecretRef: {name: login}}]}, %s]`
	with := entry("a", fmt.Sprintf(spec, `{name: "`+mirror.Listener.Addr().String()+`", caSecretRef: {name: ca}}`))
	with.Secrets["ca"]["ca.crt"] = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: mirror.Certificate().Raw})

	n := newNode(t, "cri-o://1.34.1")
	n.Eventually(n.result).WithArguments(with).Should(beReady())
	n.Eventually(n.result).WithArguments(entry("a", fmt.Sprintf(spec, ""))).Should(be(spokev1.StateFailed, "VerifyFailed", "unknown authority"))
}

func TestAVerifiedVersionThatCannotBeWrittenFailsSteadilyAndEverMoreRarely(t *testing.T) {
	mirror := guardedMirror(t)
	mirror.Start()
	n := newNode(t, "containerd://2.1.4")
	n.write("/etc/containerd/certs.d/docker.io/ca.crt", string(testCert))
	n.Expect(os.Symlink("docker.io", n.path("/etc/containerd/certs.d/index.docker.io"))).To(Succeed())
	e := entry("a", `[{name: docker.io, verify: {image: busybox}, mirrors: [{url: "`+mirror.URL+`", allowPullSecrets: true, credentialsSecretRef: {name: login}}]}, {name: index.docker.io}]`)
	failed := be(spokev1.StateFailed, "SettingConflict", "is the same file as")
	n.Eventually(n.result).WithArguments(e).Should(failed)
	n.Eventually(func() time.Duration {
		out := n.sync(e)
		n.Expect(out.Results["a"]).To(failed)
		if out.After == 10*time.Second {
			return 0 // This was a try, and not the wait for one.
		}
		return out.After
	}).Should(BeNumerically(">", 2*time.Second))
}

// answering returns the fields of a mirror that gives every request one answer.
func answering(t *testing.T, status int, challenge string) string {
	mirror := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("WWW-Authenticate", challenge)
		w.WriteHeader(status)
		fmt.Fprint(w, `{"schemaVersion": 2}`)
	}))
	t.Cleanup(mirror.Close)
	return `allowPullSecrets: true, url: "` + mirror.URL + `"`
}

func TestALoginThatNeedsATokenIsUnsupportedBeforeContainerd21(t *testing.T) {
	with := func(fields string) task.Entry {
		return entry("a", "["+mirror(fields+", credentialsSecretRef: {name: login}")+"]")
	}
	tokens := with(answering(t, http.StatusUnauthorized, `Bearer realm="https://tokens.invalid"`))
	unsupported := be(spokev1.StateUnsupported, "FieldUnsupported", "mirrors[0].credentialsSecretRef")

	n := newNode(t, "containerd://2.0.7")
	before := n.tree()
	n.Eventually(n.result).WithArguments(tokens).Should(unsupported)
	onlySource := entry("a", `[{name: docker.io, fallback: false, mirrors: [{credentialsSecretRef: {name: login}, `+answering(t, http.StatusBadGateway, "")+`}]}]`)
	n.Eventually(n.result).WithArguments(onlySource).Should(be(spokev1.StateFailed, "VerifyFailed", "502"))
	n.Expect(n.tree()).To(Equal(before))
	n.Eventually(n.result).WithArguments(with(answering(t, http.StatusOK, ""))).Should(beReady())

	n.in.Node.RuntimeVersion = "2.1.0"
	n.Expect(n.result(tokens)).To(beReady())

	// Files that are there already do not make the node ready.
	n.in.Node.RuntimeVersion = "2.0.7"
	n.restartAgent()
	n.Expect(n.result(tokens)).NotTo(beReady())
	n.Eventually(n.result).WithArguments(tokens).Should(unsupported)
}

func TestALoginThatCannotBeCheckedDoesNotHoldBackTheOtherMirrors(t *testing.T) {
	const login = ", credentialsSecretRef: {name: login}"
	mirrors := "mirrors: [{" + answering(t, http.StatusBadGateway, "") + login + "}, {" + answering(t, http.StatusOK, "") + login + "}]"
	failed := be(spokev1.StateFailed, "VerifyFailed", "502")

	n := newNode(t, "containerd://1.7.27")
	n.Eventually(n.result).WithArguments(entry("a", "[{name: docker.io, verify: {image: busybox}, "+mirrors+"}]")).Should(failed)
	n.Expect(n.path(hubHosts)).NotTo(BeAnExistingFile())

	n.Eventually(n.result).WithArguments(entry("a", "[{name: docker.io, "+mirrors+"}]")).Should(failed)
	n.Expect(n.read(hubHosts)).To(ContainSubstring(ourLogin))
}

func TestANewNodeTakesAFailingMirrorOnlyIfItsPullsHaveAnotherSource(t *testing.T) {
	dead, alive := "{"+answering(t, http.StatusBadGateway, "")+"}", answering(t, http.StatusOK, "")
	for _, c := range []struct {
		fields, theirs string
		fallsBack      bool
	}{
		{"mirrors: [" + dead + "]", "", true},
		{"fallback: false, mirrors: [" + dead + ", {" + alive + "}]", "", true},
		{"fallback: false, mirrors: [" + dead + "]", "", false},
		{"fallback: false, mirrors: [" + dead + ", {" + alive + ", capabilities: [pull]}]", "", false},
		{"mirrors: [" + dead + "]", "[[registry]]\nlocation = 'docker.io'\nblocked = true\n", false},
	} {
		n := newNode(t, "cri-o://1.34.1")
		n.write(registriesConf, c.theirs)
		n.in.StartingUp = true
		e := entry("a", "[{name: docker.io, verify: {image: busybox}, "+c.fields+"}]")
		if !c.fallsBack {
			n.Eventually(n.result).WithArguments(e).Should(be(spokev1.StateFailed, "VerifyFailed", "502"), c.fields)
			n.Expect(n.path(hubDropIn)).NotTo(BeAnExistingFile())
			continue
		}
		n.Eventually(n.result).WithArguments(e).Should(be(spokev1.StateFailed, "FallingBack", "502"), c.fields)
		n.in.StartingUp = false
		n.Expect(n.result(e)).To(be(spokev1.StateFailed, "VerifyFailed", "502"))
		n.Expect(n.path(hubDropIn)).To(BeARegularFile())
	}
}
