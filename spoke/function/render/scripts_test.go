package render

import (
	"encoding/json"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
)

// These tests run the scripts in a real shell, with stand-ins for the programs
// that they call. e2e/real/functions has the real programs.

const awkward = "it's \"x\" $(POD_NAME) $$ $$$(a) ${HOME} `id` \\n\t*\n<&> $é $"

// kubelet undoes the escapes of a container's command as the kubelet does, its
// slip with a character beyond ASCII included.
func kubelet(text string) string {
	return regexp.MustCompile(`\$\$|\$\([^)]*\)|\$[^[:ascii:]]`).ReplaceAllStringFunc(text, func(match string) string {
		if match == "$$" {
			return "$"
		}
		return "<changed>"
	})
}

// run runs a container's command, and returns the arguments of each call to a
// program that has the given body.
func run(t *testing.T, c corev1.Container, program, body string, env ...string) (calls [][]string, _ error) {
	t.Helper()
	dir := t.TempDir()
	script := "#!/bin/sh\nprintf '%s\\0' \"$@\" END >>" + dir + "/calls\n" + body
	if err := os.WriteFile(filepath.Join(dir, program), []byte(script), 0o755); err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), c.Command[0])
	for _, arg := range c.Command[1:] {
		cmd.Args = append(cmd.Args, kubelet(arg))
	}
	cmd.Dir, cmd.Env = dir, append([]string{"PATH=" + dir + ":/usr/bin:/bin", "TMPDIR=" + dir, "brokerServiceURL=pulsar://broker", "webServiceURL=http://broker"}, env...)
	for _, variable := range c.Env {
		cmd.Env = append(cmd.Env, variable.Name+"="+kubelet(variable.Value))
	}
	cmd.Env = append(cmd.Env, "POD_NAME=enrich-function-12")
	out, err := cmd.CombinedOutput()
	t.Logf("%s", out)
	recorded, _ := os.ReadFile(filepath.Join(dir, "calls"))
	for call := range strings.SplitSeq(string(recorded), "\x00END\x00") {
		if call != "" {
			calls = append(calls, strings.Split(call, "\x00"))
		}
	}
	return calls, err
}

func after(args []string, flag string) string {
	if i := slices.Index(args, flag); i >= 0 {
		return args[i+1]
	}
	return "<absent>"
}

func TestTextReachesJavaAndPythonUnchanged(t *testing.T) {
	text := encode(awkward)
	for program, code := range map[string]string{"java": "java: {jar: " + text + "}", "python": "java: null, python: {py: " + text + "}"} {
		g := NewWithT(t)
		f := function(t, code+", clusterName: "+text+", funcConfig: {a: "+text+"}, statefulConfig: {pulsar: {serviceUrl: "+text+"}},"+
			"pulsar: {tlsSecret: tls, authConfig: {genericAuth: {clientAuthenticationPlugin: P, clientAuthenticationParameters: "+text+"}}}")
		calls, err := run(t, podOf(t, f).Containers[0], program, "", "tlsTrustCertsFilePath="+awkward)
		g.Expect(err).NotTo(HaveOccurred())
		args := calls[len(calls)-1]
		// Python would log them.
		g.Expect(after(args, "--client_auth_params")).To(Equal(map[string]string{"java": awkward, "python": "from-the-environment"}[program]))
		for _, flag := range []string{map[string]string{"java": "--jar", "python": "--py"}[program], "--cluster_name", "--tls_trust_cert_path", "--state_storage_serviceurl"} {
			g.Expect(after(args, flag)).To(Equal(awkward), flag)
		}
		var details functionDetails
		g.Expect(json.Unmarshal([]byte(after(args, "--function_details")), &details)).To(Succeed())
		g.Expect(details.UserConfig).To(MatchJSON(`{"a":` + text + `}`))
		g.Expect(after(args, "--instance_id")).To(Equal("12"))
		g.Expect(after(args, "--tls_allow_insecure")).To(Equal("false"))
		g.Expect(after(args, "--hostname_verification_enabled")).To(Equal("true"))
	}
}

func TestHostnamesAreVerifiedUnlessThatIsTurnedOff(t *testing.T) {
	for connection, want := range map[string]string{
		"tlsConfig: {enabled: true}":                              "true",
		"tlsConfig: {enabled: true, hostnameVerification: false}": "false",
		"tlsConfig: {enabled: true, allowInsecure: true}":         "false",
		"tlsConfig: null": "true",
	} {
		g, c := NewWithT(t), podOf(t, function(t, "java: null, python: {py: f}, pulsar: {"+connection+"}")).Containers[0]
		calls, err := run(t, c, "python", "", "brokerServiceURL=pulsar+ssl://broker")
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(after(calls[0], "--hostname_verification_enabled")).To(Equal(want), connection)
	}
}

func TestJavaIsReadyWhileItHasSubscribedAndRuns(t *testing.T) {
	const reports = `[ "$2" != -version ] || { echo Initializing; exit; }; `
	initializes := func(class string) string {
		return reports + `echo "Initializing 'org/apache/pulsar/functions/instance/` + class + `' (0x1)" >/dev/fd/3`
	}
	for name, tc := range map[string]struct {
		java                string
		reported            bool
		readyIfOpen, killed bool
	}{
		"before it has subscribed": {initializes("JavaInstanceRunnable"), true, false, false},
		"after that":               {initializes("JavaInstance"), true, true, true},
		"on Java 8":                {`[ "$2" != -version ]`, false, true, false},
	} {
		t.Run(name, func(t *testing.T) {
			g, c := NewWithT(t), podOf(t, function(t, "")).Containers[0]
			file := filepath.Join(t.TempDir(), "subscribed")
			g.Expect(os.WriteFile(file, []byte("by the last container"), 0o644)).To(Succeed())
			c.Command[slices.Index(c.Command, subscribedFile)] = file
			calls, err := run(t, c, "java", tc.java)
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(slices.Contains(calls[1], reportClasses)).To(Equal(tc.reported))

			metrics, err := net.Listen("tcp", "127.0.0.1:0")
			g.Expect(err).NotTo(HaveOccurred())
			passes := func(probe *corev1.Probe) bool {
				command := slices.Concat(probe.Exec.Command[:4], []string{file, strconv.Itoa(metrics.Addr().(*net.TCPAddr).Port)})
				_, err := run(t, corev1.Container{Command: command}, "unused", "")
				return err == nil
			}
			g.Expect(passes(c.ReadinessProbe)).To(Equal(tc.readyIfOpen))
			g.Expect(passes(c.LivenessProbe)).To(BeTrue())
			g.Expect(metrics.Close()).To(Succeed())
			g.Expect(passes(c.ReadinessProbe)).To(BeFalse())
			g.Expect(passes(c.LivenessProbe)).To(Equal(!tc.killed))
		})
	}
}

func TestGoIsSubscribedAtTheEarliestMessage(t *testing.T) {
	g := NewWithT(t)
	g.Expect(podOf(t, function(t, "java: null, golang: {go: f}, subscriptionPosition: latest")).InitContainers).To(BeEmpty())
	pod := podOf(t, function(t, "java: null, golang: {go: f}, input: {topics: [a, b]}, resources: {requests: {memory: 32Mi}, limits: {memory: 32Mi}}"))
	c := pod.InitContainers[0]
	g.Expect(c.Resources.Limits.Memory().String() + c.Resources.Requests.Memory().String()).To(Equal("384Mi384Mi"))
	g.Expect(pod.Containers[0].Resources.Limits.Memory().String()).To(Equal("32Mi"))

	const call = "--admin-service-url http://broker subscriptions create --messageId earliest "
	g.Expect(run(t, c, "pulsarctl", "echo code: 409 reason: Subscription already exists for topic; exit 1")).To(Equal([][]string{
		strings.Fields(call + "a public/default/enrich"), strings.Fields(call + "b public/default/enrich"),
	}))
	_, err := run(t, c, "pulsar-admin", "echo Connection refused; exit 1")
	g.Expect(err).To(HaveOccurred())
}

func TestPythonNeedsNoLoggingFileFromItsImage(t *testing.T) {
	g := NewWithT(t)
	calls, err := run(t, podOf(t, function(t, "java: null, python: {py: f.py}")).Containers[0], "python", "")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(os.ReadFile(after(calls[0], "--logging_config_file"))).To(ContainSubstring("sys.stdout"))

	calls, err = run(t, podOf(t, function(t, "java: null, python: {py: f.py, log: {logConfig: {name: own, key: k}}}")).Containers[0], "python", "")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(calls[0]).To(ContainElement("/etc/pulsar-logging/logging.ini"))
	g.Expect(strings.Count(strings.Join(calls[0], " "), "--logging_config_file")).To(Equal(1))
}

func TestGoGetsItsConfiguration(t *testing.T) {
	g, text := NewWithT(t), encode(awkward)
	f := function(t, `java: null, golang: {go: enrich}, funcConfig: {a: `+text+`}, retainKeyOrdering: true, processingGuarantee: manual,
		output: {topic: out}, resources: {requests: {cpu: 500m}}, pulsar: {authSecret: login, tlsConfig: {enabled: true, allowInsecure: true}}`)
	calls, err := run(t, podOf(t, f).Containers[0], "enrich", "", "clientAuthenticationPlugin=P", "clientAuthenticationParameters="+awkward)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(after(calls[0], "-instance-conf")).To(MatchJSON(`{
		"instanceID": 12, "pulsarServiceURL": "pulsar://broker", "pulsarWebServiceUrl": "http://broker",
		"clientAuthenticationPlugin": "P", "clientAuthenticationParameters": ` + text + `, "tlsTrustCertsFilePath": "", "tlsAllowInsecureConnection": true,
		"funcID": "enrich-function", "funcVersion": "0", "maxBufTuples": 100, "port": 9093, "metricsPort": 9094, "expectedHealthCheckInterval": -1,
		"clusterName": "kubernetes", "tenant": "public", "nameSpace": "default", "name": "enrich", "runtime": 3, "processingGuarantees": 3,
		"autoAck": true, "parallelism": 1, "userConfig": ` + encode(`{"a":`+text+`}`) + `, "subscriptionType": 1, "subscriptionPosition": 1,
		"sourceInputSpecs": {"raw": "{}"}, "sourceSpecsTopic": "raw",
		"sinkSpecsTopic": "out", "cpu": 0.5}`))
}

func TestDownloads(t *testing.T) {
	for _, c := range []struct{ location, program, want string }{
		{"https://example.com/a b?c=$(d)", "wget", "-q|-O|f.jar|https://example.com/a b?c=$(d)"},
		{"function://public/default/f@v1", "pulsarctl", "--admin-service-url|http://broker|packages|download|function://public/default/f@v1|--path|f.jar"},
		{"public/default/f", "pulsar-admin", "--admin-url|http://broker|functions|download|--path|public/default/f|--destination-file|f.jar"},
	} {
		g, downloader := NewWithT(t), podOf(t, function(t, "java: {jar: lib/f.jar, jarLocation: "+encode(c.location)+"}")).InitContainers[0]
		file := &downloader.Command[len(downloader.Command)-1]
		g.Expect(*file).To(Equal("/pulsar/download/f.jar"))
		*file = "f.jar"
		calls, err := run(t, downloader, c.program, "touch f.jar")
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(calls).To(Equal([][]string{strings.Split(c.want, "|")}))
		_, err = run(t, downloader, c.program, "touch f.jar; exit 1")
		g.Expect(err).To(HaveOccurred())
	}
}

func TestPulsarctlGetsOAuth2AndTLSInItsOwnWay(t *testing.T) {
	g := NewWithT(t)
	job, err := Cleanup(function(t, `cleanupSubscription: true, pulsar: {tlsConfig: {enabled: true, hostnameVerification: true}, authSecret: login,
		cleanupAuthConfig: {oauth2Config: {issuerUrl: i, audience: a, scope: s, keySecretName: keys, keySecretKey: k}}}`), defaults)
	g.Expect(err).NotTo(HaveOccurred())
	const common = "--admin-service-url http://broker --tls-enable-hostname-verification=true "
	g.Expect(run(t, job.Template.Spec.Containers[0], "pulsarctl", "")).To(Equal([][]string{
		strings.Fields(common + "context set function --key-file /etc/oauth2/k --issuer-endpoint i --audience a --scope s"),
		strings.Fields(common + "oauth2 activate"),
		strings.Fields(common + "subscriptions delete raw public/default/enrich"),
	}))
}

func TestPulsarctlGetsOAuth2FromAPluginsParameters(t *testing.T) {
	g := NewWithT(t)
	job, err := Cleanup(function(t, "cleanupSubscription: true, pulsar: {authSecret: login}"), defaults)
	g.Expect(err).NotTo(HaveOccurred())
	const parameters = `{"audience":"urn:a", "issuerUrl" : "https:\/\/i/",
		"privateKey": "file:///mnt/k.json", "private_key": "other"}`
	c, env := job.Template.Spec.Containers[0], []string{"clientAuthenticationPlugin=" + oauth2Plugin, "clientAuthenticationParameters=" + parameters}

	calls, err := run(t, c, "pulsarctl", "", env...)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(calls).To(HaveLen(3))
	g.Expect(calls[0][2:]).To(Equal([]string{
		"context", "set", "function", "--key-file", "file:///mnt/k.json", "--issuer-endpoint", "https://i/", "--audience", "urn:a", "--scope", "",
	}))
	g.Expect(run(t, c, "pulsar-admin", "", env...)).To(ConsistOf(ContainElement(parameters)))
}

func TestCleanup(t *testing.T) {
	g := NewWithT(t)
	job, err := Cleanup(function(t, `cleanupSubscription: true, subscriptionName: `+encode(awkward)+`, input: {topics: [a b], topicPattern: 'persistent://t/n/in-\d+'}`), defaults)
	g.Expect(err).NotTo(HaveOccurred())
	c := job.Template.Spec.Containers[0]
	const list = `[ "$4" = list ] && printf '| persistent://t/n/%s | N |\n' in-1-partition-0 in-1-partition-1 in-2 in-2-DLQ other && exit; `

	calls, err := run(t, c, "pulsarctl", list+"true")
	g.Expect(err).NotTo(HaveOccurred())
	for i := range calls {
		calls[i] = calls[i][2:]
	}
	g.Expect(calls).To(Equal([][]string{
		{"subscriptions", "delete", "a b", awkward}, {"topics", "list", "t/n"},
		{"subscriptions", "delete", "persistent://t/n/in-1", awkward}, {"subscriptions", "delete", "persistent://t/n/in-2", awkward},
	}))

	for answer, succeeds := range map[string]bool{
		"Subscription not found": true, "Topic persistent://t/n/a not found": true,
		"Subscription has active connected consumers": false, "Connection refused": false, "java: command not found": false,
	} {
		calls, err := run(t, c, "pulsar-admin", list+"echo "+answer+"; exit 1")
		g.Expect(err == nil).To(Equal(succeeds), answer)
		g.Expect(calls).To(HaveLen(4), "one failure does not stop the rest")
	}
	_, err = run(t, c, "pulsar-admin", `[ "$4" != list ]`)
	g.Expect(err).To(HaveOccurred(), "topics that could not be listed")
}
