package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	certmanagerv1 "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/lab/internal/kubelet"
	"github.com/hubward/hubward/e2e/lab/internal/process"
)

// Cluster is an etcd, a kube-apiserver, and the stand-in for all the rest.
type Cluster struct {
	Name string
	// Client, Config and the file Kubeconfig act as AdminUser. Client has no
	// cache, and knows Kubernetes's, cert-manager's and Hubward's types.
	Client     client.WithWatch
	Config     *rest.Config
	Kubeconfig string
	// EtcdURL leads to the cluster's store, for a watch that must outlast the API
	// server.
	EtcdURL string

	lab       *Lab
	etcd      *process.Process
	apiServer *process.Process
	kubelet   *kubelet.Kubelet

	// These keep a server down.
	apiServerHeld, etcdHeld atomic.Bool

	// life ends with the lab's, or at Destroy.
	life    context.Context
	end     context.CancelFunc
	running sync.WaitGroup

	// hub guards gateway and its proxy, which are set once the cluster is fit to
	// be a hub.
	hub     sync.Mutex
	gateway string
	proxy   *kubelet.Proxy
}

// StartClusters starts empty clusters in parallel, and returns them in the
// order of their names.
func (l *Lab) StartClusters(ctx context.Context, names ...string) ([]*Cluster, error) {
	clusters := make([]*Cluster, len(names))
	group, ctx := errgroup.WithContext(ctx)
	for i, name := range names {
		group.Go(func() (err error) {
			clusters[i], err = l.StartCluster(ctx, name)
			return err
		})
	}
	return clusters, group.Wait()
}

// StartCluster starts an empty cluster, which lives as long as the lab.
func (l *Lab) StartCluster(ctx context.Context, name string) (*Cluster, error) {
	c := &Cluster{Name: name, Kubeconfig: l.path(name + ".kubeconfig"), lab: l}
	c.life, c.end = context.WithCancel(l.life)
	if err := c.start(ctx); err != nil {
		return nil, fmt.Errorf("starting the cluster %s: %w", name, err)
	}
	return c, nil
}

func (c *Cluster) start(ctx context.Context) error {
	if err := errors.Join(os.MkdirAll(filepath.Dir(c.path()), 0o755), os.Mkdir(c.path(), 0o700)); err != nil {
		return err
	}
	flags, egress, err := c.prepareAggregation()
	if err != nil {
		return err
	}
	if err := c.startControlPlane(ctx, flags); err != nil {
		return err
	}
	if err := kubelet.WriteKubeconfig(c.Kubeconfig, c.Name, c.Config, "", clientcmdapi.AuthInfo{Token: c.Config.BearerToken}); err != nil {
		return err
	}

	scheme := runtime.NewScheme()
	types := runtime.NewSchemeBuilder(clientgoscheme.AddToScheme, apiextensionsv1.AddToScheme, certmanagerv1.AddToScheme, hubv1.AddToScheme, spokev1.AddToScheme)
	if err := types.AddToScheme(scheme); err != nil {
		return err
	}
	if c.Client, err = client.NewWithWatch(c.Config, client.Options{Scheme: scheme}); err != nil {
		return err
	}

	log, err := c.lab.logger(c.Name + ".kubelet")
	if err != nil {
		return err
	}
	c.kubelet, err = kubelet.Start(logr.NewContext(c.life, log), kubelet.Options{
		Cluster: c.Name,
		Config:  c.configFor(kubeletUser),
		Program: c.lab.program,
		LogDir:  c.lab.path("logs"),
		PIDDir:  c.lab.path("pids"),
		PodDir:  c.path("pods"),
		NodeDir: c.lab.path("nodes", c.Name),
	})
	if err != nil {
		return err
	}
	c.outwait(c.kubelet.Wait)
	go c.serveEgress(egress)
	return nil
}

// outwait has Destroy, and the lab's Close, wait for something to end.
func (c *Cluster) outwait(ended func()) {
	c.running.Go(ended)
	c.lab.running.Go(ended)
}

// ServiceAccountKubeconfig writes a self-contained kubeconfig for a
// ServiceAccount, and returns its path. The token is bound to no pod or node.
func (c *Cluster) ServiceAccountKubeconfig(ctx context.Context, namespace, name string) (string, error) {
	token, err := kubelet.RequestToken(ctx, c.Client, client.ObjectKey{Namespace: namespace, Name: name}, 30*24*time.Hour, nil)
	if err != nil {
		return "", err
	}
	path := c.path(namespace + "." + name + ".kubeconfig")
	return path, kubelet.WriteKubeconfig(path, c.Name, c.Config, namespace, clientcmdapi.AuthInfo{Token: token})
}

// path names one of the cluster's private files.
func (c *Cluster) path(elements ...string) string {
	return c.lab.path("clusters", c.Name, filepath.Join(elements...))
}
