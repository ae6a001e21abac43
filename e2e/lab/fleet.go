package lab

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/e2e/lab/internal/certmanager"
)

// The namespaces in which the hub, the spoke and the node agent run.
const (
	HubNamespace   = "hubward-system"
	SpokeNamespace = "hubward-spoke"
	AgentNamespace = "hubward-node"
)

// Each of these names a binary, a workload and a ServiceAccount.
const (
	hubName   = "hubward-hub"
	spokeName = "hubward-spoke"
	agentName = "hubward-node"
)

// The releases that InstallHub and InstallSpoke make.
var (
	HubRelease   = Release{Name: hubName, Namespace: HubNamespace, Chart: "charts/hub"}
	SpokeRelease = Release{Name: spokeName, Namespace: SpokeNamespace, Chart: "charts/spoke"}
)

// InstallHub installs cert-manager and the hub's chart, and waits for the hub's
// pods. Called again, it upgrades the release, and keeps earlier values.
func (c *Cluster) InstallHub(ctx context.Context, values Values) error {
	defaults, err := c.PrepareHub(ctx)
	if err != nil {
		return err
	}
	if err := c.Install(ctx, HubRelease, defaults.With(values)); err != nil {
		return err
	}
	return c.Hub().WaitReady(ctx)
}

// PrepareHub is InstallHub's first half: it starts cert-manager and the gateway's
// proxy, once, and returns the values that point the hub's chart at that proxy.
func (c *Cluster) PrepareHub(ctx context.Context) (Values, error) {
	c.hub.Lock()
	defer c.hub.Unlock()
	if c.gateway == "" {
		err := c.startCertManager(ctx)
		if err == nil {
			c.proxy, err = c.kubelet.Expose(c.lab.life, client.ObjectKey{Namespace: HubNamespace, Name: "hubward-gateway"})
		}
		if err != nil {
			return nil, fmt.Errorf("preparing %s to be a hub: %w", c.Name, err)
		}
		c.gateway = c.proxy.Address()
	}
	return Values{"gateway.address": c.gateway}, nil
}

// Succeed is PrepareHub for a cluster that takes a hub's place: from now on, new
// connections to that hub's GatewayAddress lead here.
func (c *Cluster) Succeed(ctx context.Context, old *Cluster) error {
	if err := c.startCertManager(ctx); err != nil {
		return fmt.Errorf("preparing %s to succeed %s: %w", c.Name, old.Name, err)
	}
	address := old.GatewayAddress()
	c.hub.Lock()
	defer c.hub.Unlock()
	c.gateway, c.proxy = address, old.proxy
	c.proxy.PointAt(c.kubelet)
	return nil
}

// GatewayAddress returns the loopback address that leads to the ready pods of
// the gateway's Service. It is empty before InstallHub, and never changes after.
func (c *Cluster) GatewayAddress() string {
	c.hub.Lock()
	defer c.hub.Unlock()
	return c.gateway
}

func (c *Cluster) startCertManager(ctx context.Context) error {
	module, err := output(ctx, filepath.Join(c.lab.Source, "e2e"), "go", "list", "-m", "-f", "{{.Dir}}", certmanager.Module)
	if err != nil {
		return err
	}
	var crds []string
	for _, plural := range []string{"certificaterequests", "certificates", "clusterissuers", "issuers"} {
		crds = append(crds, filepath.Join(module, "deploy", "crds", "cert-manager.io_"+plural+".yaml"))
	}
	if _, err := envtest.InstallCRDs(c.Config, envtest.CRDInstallOptions{Paths: crds, ErrorIfPathMissing: true, MaxTime: startTimeout}); err != nil {
		return fmt.Errorf("installing cert-manager's CRDs: %w", err)
	}
	return c.RunCertManager()
}

// RunCertManager runs cert-manager's controllers on a cluster that has its CRDs.
func (c *Cluster) RunCertManager() error {
	log, err := c.lab.logger(c.Name + ".cert-manager")
	if err != nil {
		return err
	}
	return certmanager.Start(logr.NewContext(c.life, log), c.Kubeconfig)
}

// InstallSpoke installs the spoke's chart, and waits for its pods, if it has
// any. Called again, it upgrades the release, and keeps earlier values. With no
// values, the spoke stands alone.
func (c *Cluster) InstallSpoke(ctx context.Context, values Values) error {
	if err := c.Install(ctx, SpokeRelease, values); err != nil {
		return err
	}
	if _, err := c.Spoke().deployment(ctx); err != nil {
		return client.IgnoreNotFound(err)
	}
	return c.Spoke().WaitReady(ctx)
}

// Token is what `hubward token create --output json` prints.
type Token struct {
	Name       string    `json:"name"`
	Token      string    `json:"token"`
	Address    string    `json:"address"`
	CAPin      string    `json:"caPin"`
	ServerName string    `json:"serverName"`
	ExpiresAt  time.Time `json:"expiresAt"`
}

// Values returns the values with which the spoke's chart joins the hub.
func (t Token) Values() Values {
	return Values{"clusterName": t.Name, "token": t.Token, "hub.address": t.Address, "hub.caPin": t.CAPin, "hub.serverName": t.ServerName}
}

// CreateToken runs `hubward token create` against this hub.
func (c *Cluster) CreateToken(ctx context.Context, name string, labels map[string]string) (Token, error) {
	args := []string{"token", "create", name, "-o", "json"}
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		args = append(args, "--label", key+"="+labels[key])
	}
	var token Token
	out, err := c.Hubward(ctx, args...)
	if err == nil {
		err = json.Unmarshal([]byte(out), &token)
	}
	return token, err
}

// Join makes this cluster a spoke of hub under its own name, as a user would,
// and waits until it is connected.
func (c *Cluster) Join(ctx context.Context, hub *Cluster, labels map[string]string, values Values) error {
	token, err := hub.CreateToken(ctx, c.Name, labels)
	if err != nil {
		return err
	}
	if err := c.InstallSpoke(ctx, token.Values().With(values)); err != nil {
		return err
	}
	return hub.WaitConnected(ctx, c.Name)
}

// WaitConnected waits until this hub's Spoke of that name is Connected.
func (c *Cluster) WaitConnected(ctx context.Context, name string) error {
	return await(ctx, name+" to connect", func(ctx context.Context) error {
		var spoke hubv1.Spoke
		err := c.Client.Get(ctx, client.ObjectKey{Name: name}, &spoke)
		if err == nil && !meta.IsStatusConditionTrue(spoke.Status.Conditions, "Connected") {
			err = fmt.Errorf("its conditions are %v", spoke.Status.Conditions)
		}
		if err != nil {
			return fmt.Errorf("%w; see the logs in %s", err, c.lab.path("logs"))
		}
		return nil
	})
}
