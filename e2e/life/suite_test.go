// Package life_test follows the charts from install to uninstall, on real API servers
// with a garbage collector. Nodes are simulated: each is a folder.
package life_test

import (
	"context"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/lab"
	. "github.com/hubward/hubward/e2e/spec"
)

func TestLife(t *testing.T) {
	RegisterFailHandler(Fail)
	EnforceDefaultTimeoutsWhenUsingContexts()
	SetDefaultEventuallyTimeout(time.Minute)
	SetDefaultEventuallyPollingInterval(100 * time.Millisecond)
	SetDefaultConsistentlyDuration(time.Second)
	SetDefaultConsistentlyPollingInterval(100 * time.Millisecond)
	RunSpecs(t, "Life")
}

// Every spec leaves the clusters as it found them. Each has one node.
var (
	theLab *lab.Lab

	// hub and its spoke edge were installed by Helm.
	hub, edge *lab.Cluster

	// both is a hub and its own spoke, from rendered manifests.
	both *lab.Cluster

	// errNoCertManager is how installing a hub there first ended.
	errNoCertManager error
)

var _ = BeforeSuite(func(ctx SpecContext) {
	var clusters []*lab.Cluster
	theLab, clusters = StartLab(ctx, "hub", "edge", "both")
	hub, edge, both = clusters[0], clusters[1], clusters[2]
	for _, cluster := range clusters {
		Expect(cluster.AddNodes(ctx, lab.Node{Name: node})).To(Succeed())
	}

	var setUp errgroup.Group
	setUp.Go(func() error {
		errNoCertManager = both.Install(ctx, lab.HubRelease, nil)
		return installByGitOps(ctx, both)
	})
	setUp.Go(func() error {
		if err := hub.InstallHub(ctx, nil); err != nil {
			return err
		}
		return rejoin(ctx)
	})
	Expect(setUp.Wait()).To(Succeed())
	collectGarbage(edge)
}, NodeTimeout(10*time.Minute))

// rejoin brings edge back to hub from wherever a spec has taken it. The token goes in
// a Secret, which mostly spares Helm's seconds.
func rejoin(ctx context.Context) error {
	const secretName = "edge-token"
	if err := hub.Client.Delete(ctx, spokeOf(edge)); client.IgnoreNotFound(err) != nil {
		return err
	}
	token, err := hub.CreateToken(ctx, edge.Name, nil)
	if err != nil {
		return err
	}
	settings, err := Fetch(edge, spokeSettings)(ctx)
	if err == nil && (settings == nil || !strings.Contains(settings.Data["config.yaml"], secretName)) {
		err = edge.InstallSpoke(ctx, token.Values().With(lab.Values{"token": "", "tokenSecretRef.name": secretName}))
	}
	if err != nil {
		return err
	}
	secret := corev1ac.Secret(secretName, lab.SpokeNamespace).WithData(map[string][]byte{"token": []byte(token.Token)})
	if err := edge.Client.Apply(ctx, secret, client.FieldOwner("test")); err != nil {
		return err
	}
	if _, err := edge.Kubectl(ctx, "--namespace", lab.SpokeNamespace, "annotate", "configmap", spokeSettings.Name, spokev1.LeftAnnotation+"-"); err != nil {
		return err
	}
	return hub.WaitConnected(ctx, edge.Name)
}
