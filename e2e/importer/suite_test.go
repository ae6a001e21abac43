// Package importer_test has a real API server, with both charts' CRDs and
// admission policies, validate what `hubward import` writes. It also tests how the
// other commands read files.
package importer_test

import (
	"bytes"
	"context"
	"errors"
	"os/exec"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/lab"
	. "github.com/hubward/hubward/e2e/spec"
)

func TestImporter(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(time.Minute)
	SetDefaultEventuallyPollingInterval(100 * time.Millisecond)
	RunSpecs(t, "Importer")
}

var (
	theLab *lab.Lab
	// cluster has both charts, and neither controller.
	cluster *lab.Cluster
)

var _ = BeforeSuite(func(ctx SpecContext) {
	var clusters []*lab.Cluster
	theLab, clusters = StartLab(ctx, "both")
	cluster = clusters[0]
	Expect(cluster.InstallHub(ctx, lab.Values{"replicas": 0})).To(Succeed())
	Expect(cluster.InstallSpoke(ctx, lab.Values{"controller.enabled": false})).To(Succeed())

	// Admission policies come into force a little after they are written.
	noAmounts := &spokev1.Solver{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "probe"}, Spec: spokev1.SolverSpec{Purchase: true}}
	Eventually(ctx, func() error { return cluster.Client.Create(ctx, noAmounts.DeepCopy(), client.DryRunAll) }).
		Should(MatchError(ContainSubstring("needs both cpu and memory")))
})

// outcome is how a run of the command ended.
type outcome struct {
	Code           int
	Stdout, Stderr string
}

// runImport runs the command with no kubeconfig.
func runImport(ctx context.Context, stdin string, args ...string) outcome {
	GinkgoHelper()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, theLab.Binary("hubward"), append([]string{"import"}, args...)...)
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = []string{}, strings.NewReader(stdin), &stdout, &stderr
	err := cmd.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); !exited {
		Expect(err).NotTo(HaveOccurred())
	}
	return outcome{Code: cmd.ProcessState.ExitCode(), Stdout: stdout.String(), Stderr: stderr.String()}
}

func objectsOf(manifests string) (objects []*unstructured.Unstructured) {
	GinkgoHelper()
	for document := range strings.SplitAfterSeq(manifests, "\n---\n") {
		obj := &unstructured.Unstructured{}
		Expect(yaml.UnmarshalStrict([]byte(document), obj)).To(Succeed())
		objects = append(objects, obj)
	}
	return objects
}

// admit asks the API server whether it would create an object, with every field.
func admit(ctx context.Context, obj *unstructured.Unstructured) error {
	GinkgoHelper()
	if obj.GetNamespace() == "" {
		obj.SetNamespace("default")
	}
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: obj.GetNamespace()}}
	Expect(client.IgnoreAlreadyExists(cluster.Client.Create(ctx, namespace))).To(Succeed())
	return cluster.Client.Create(ctx, obj, client.DryRunAll, client.FieldValidation(metav1.FieldValidationStrict))
}
