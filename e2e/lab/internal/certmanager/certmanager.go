// Package certmanager runs cert-manager's own controllers inside the lab's
// process, for its CA and self-signed issuers, and its cainjector for APIServices. Its webhook is absent.
package certmanager

import (
	"context"
	"errors"
	"fmt"
	"time"

	certmanagerv1 "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	"github.com/cert-manager/cert-manager/pkg/controller"
	"github.com/cert-manager/cert-manager/pkg/controller/cainjector"
	// Each of these registers a controller or an issuer.
	_ "github.com/cert-manager/cert-manager/pkg/controller/certificaterequests/approver"
	_ "github.com/cert-manager/cert-manager/pkg/controller/certificaterequests/ca"
	_ "github.com/cert-manager/cert-manager/pkg/controller/certificaterequests/selfsigned"
	_ "github.com/cert-manager/cert-manager/pkg/controller/certificates/issuing"
	_ "github.com/cert-manager/cert-manager/pkg/controller/certificates/keymanager"
	_ "github.com/cert-manager/cert-manager/pkg/controller/certificates/readiness"
	_ "github.com/cert-manager/cert-manager/pkg/controller/certificates/requestmanager"
	_ "github.com/cert-manager/cert-manager/pkg/controller/certificates/revisionmanager"
	_ "github.com/cert-manager/cert-manager/pkg/controller/certificates/trigger"
	_ "github.com/cert-manager/cert-manager/pkg/controller/clusterissuers"
	_ "github.com/cert-manager/cert-manager/pkg/controller/issuers"
	_ "github.com/cert-manager/cert-manager/pkg/issuer/ca"
	_ "github.com/cert-manager/cert-manager/pkg/issuer/selfsigned"
	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

// Module is the Go module whose deploy/crds holds the CRDs that Start needs.
const Module = "github.com/cert-manager/cert-manager"

// Start runs the controllers until ctx ends. They log to ctx's logger.
func Start(ctx context.Context, kubeconfig string) error {
	factory, err := controller.NewContextFactory(ctx, controller.ContextOptions{
		Kubeconfig:       kubeconfig,
		KubernetesAPIQPS: -1,
		IssuerOptions:    controller.IssuerOptions{ClusterResourceNamespace: "cert-manager"},
		CertificateOptions: controller.CertificateOptions{
			CertificateRequestMinimumBackoffDuration: time.Second,
			CertificateRequestMaximumBackoffDuration: time.Minute,
		},
	})
	if err != nil {
		return fmt.Errorf("configuring cert-manager: %w", err)
	}
	for name, construct := range controller.Known() {
		c, err := construct(factory)
		if err != nil {
			return fmt.Errorf("starting cert-manager's controller %s: %w", name, err)
		}
		go func() {
			if err := c.Run(4, ctx); err != nil {
				logr.FromContextOrDiscard(ctx).Error(err, "A controller ended", "controller", name)
			}
		}()
	}
	shared, err := factory.Build()
	if err != nil {
		return fmt.Errorf("starting cert-manager's informers: %w", err)
	}
	shared.SharedInformerFactory.Start(ctx.Done())
	shared.KubeSharedInformerFactory.Start(ctx.Done())
	return startInjector(ctx, shared.RESTConfig)
}

func startInjector(ctx context.Context, api *rest.Config) error {
	scheme, log := runtime.NewScheme(), logr.FromContextOrDiscard(ctx)
	if err := errors.Join(corev1.AddToScheme(scheme), certmanagerv1.AddToScheme(scheme), apiregistrationv1.AddToScheme(scheme)); err != nil {
		return err
	}
	mgr, err := manager.New(api, manager.Options{
		Scheme: scheme, Logger: log, Metrics: server.Options{BindAddress: "0"},
		Client:     client.Options{Cache: &client.CacheOptions{DisableFor: []client.Object{&corev1.Secret{}}}},
		Controller: config.Controller{SkipNameValidation: new(true), Logger: log},
	})
	if err == nil {
		err = cainjector.RegisterAllInjectors(ctx, mgr, cainjector.SetupOptions{
			EnableCertificatesDataSource: true, EnabledReconcilersFor: map[string]bool{cainjector.APIServiceName: true},
		})
	}
	if err != nil {
		return fmt.Errorf("starting cert-manager's cainjector: %w", err)
	}
	go func() {
		if err := mgr.Start(ctx); err != nil {
			log.Error(err, "The cainjector ended")
		}
	}()
	return nil
}
