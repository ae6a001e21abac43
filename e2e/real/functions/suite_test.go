//go:build real && linux

// Package functions_test runs FunctionPolicies' pods on Pulsar's real Java and
// Python runtimes, against a real broker that requires TLS and a token. Their
// StatefulSets and Jobs have Kubernetes's real controllers. The image and the
// kubelet are stand-ins: the lab runs each container in bubblewrap, with
// Pulsar's distribution where a runner image has it.
package functions_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/hubward/hubward/e2e/lab"
	"github.com/hubward/hubward/e2e/real/sandbox"
	. "github.com/hubward/hubward/e2e/spec"
)

const (
	runnerImage = "runner"

	// These have neither wget nor curl, and only one language.
	javaOnlyImage, pythonOnlyImage = "java-only", "python-only"

	// quickJVM halves the CPU time that a JVM takes to start.
	quickJVM = "JAVA_TOOL_OPTIONS=-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
)

var (
	theLab    *lab.Lab
	hub, edge *lab.Cluster
	pulsar    *broker

	// code has example.jar and transform.py. The image has it as /pulsar/examples.
	code string
)

func TestMain(m *testing.M) {
	if err := install(); err != nil {
		fmt.Fprintln(os.Stderr, "installing Pulsar:", err)
		os.Exit(1)
	}
	// The runtimes listen on every address, so they get a network of their own.
	sandbox.Enter()
	os.Exit(m.Run())
}

func TestFunctions(t *testing.T) {
	RegisterFailHandler(Fail)
	EnforceDefaultTimeoutsWhenUsingContexts()
	SetDefaultEventuallyTimeout(2 * time.Minute)
	SetDefaultEventuallyPollingInterval(500 * time.Millisecond)
	RunSpecs(t, "Functions")
}

var _ = BeforeSuite(func(ctx SpecContext) {
	var clusters []*lab.Cluster
	theLab, clusters = StartLab(ctx, "hub", "edge")
	pulsar = startBroker(filepath.Join(theLab.Dir, "pulsar"))

	hub, edge = clusters[0], clusters[1]
	Expect(hub.InstallHub(ctx, lab.Values{"replicas": 1})).To(Succeed())
	Expect(edge.Join(ctx, hub, nil, lab.Values{"functions": lab.Values{"persistentVolumeClaims": []string{namespace + "/*"}}})).To(Succeed())
	Expect(edge.StartControllers("statefulset", "job", "garbagecollector", "resourcequota")).To(Succeed())

	code = buildCode()
	edge.AddImage(runnerImage, runner())
	edge.AddImage(javaOnlyImage, runnerWithOnly(must(exec.LookPath("java"))))
	edge.AddImage(pythonOnlyImage, runnerWithOnly(venv+"/bin/python3"))
	pulsar.awaitReady(ctx)
	shareConnection(ctx)
}, NodeTimeout(10*time.Minute))

func must(out string, err error) string {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return out
}

func buildCode() string {
	classes, dir := GinkgoT().TempDir(), GinkgoT().TempDir()
	sources, _ := filepath.Glob("testdata/java/example/*.java")
	must(output("javac", append([]string{"-proc:none", "-d", classes, "-cp", pulsarHome + "/lib/*"}, sources...)...))
	must(output("jar", "--create", "--file", dir+"/example.jar", "-C", classes, "."))
	must(output("cp", "testdata/transform.py", dir))
	return dir
}

// runner has the layout of Function Mesh's runner images.
func runner() lab.Image {
	java := must(filepath.EvalSymlinks(must(exec.LookPath("java"))))
	javaHome := filepath.Dir(filepath.Dir(java))
	python := must(output(venv+"/bin/python", "-c", "import sys; print(sys.base_prefix)"))
	image := lab.Image{
		Dirs:       map[string]string{javaHome: javaHome, python: python, venv: venv, "/pulsar/examples": code},
		Env:        []string{"PATH=" + venv + "/bin:" + javaHome + "/bin:/usr/bin:/bin", "LANG=C.UTF-8", quickJVM},
		WorkingDir: "/pulsar",
	}
	for _, dir := range []string{"bin", "conf", "instances", "lib"} {
		image.Dirs["/pulsar/"+dir] = filepath.Join(pulsarHome, dir)
	}
	return image
}

// runnerWithOnly has that program on its PATH, beside a few of the shell's.
func runnerWithOnly(program string) lab.Image {
	image, dir := runner(), GinkgoT().TempDir()
	Expect(os.Chmod(dir, 0o755)).To(Succeed())
	for _, name := range []string{program, "sh", "cat", "chmod", "mktemp", "rm"} {
		Expect(os.Symlink(must(filepath.EvalSymlinks(must(exec.LookPath(name)))), filepath.Join(dir, filepath.Base(name)))).To(Succeed())
	}
	image.Dirs["/only"], image.Env[0] = dir, "PATH=/only"
	return image
}
