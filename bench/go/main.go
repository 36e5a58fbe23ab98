// The Go peer: the same controllers as ours, on controller-runtime, as a competent user would write them.
package main

import (
	"context"
	"flag"
	"os"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
)

// cacheConfigMaps applies one of the two usual remedies for a cluster full of other people's ConfigMaps.
func cacheConfigMaps(options *ctrl.Options, how string) {
	switch how {
	case "metadata":
		options.Client.Cache = &client.CacheOptions{DisableFor: []client.Object{&corev1.ConfigMap{}}}
	case "labelled":
		options.Cache.ByObject = map[client.Object]cache.ByObject{
			&corev1.ConfigMap{}: {Label: labels.SelectorFromSet(ourLabels)},
		}
	}
}

func run(namespace, metricsAddress string) error {
	if os.Getenv("BENCH_WORK") == "webhooks" {
		return serveWebhooks()
	}
	scheme := runtime.NewScheme()
	version := schema.GroupVersion{Group: "bench.kubewright.dev", Version: "v1"}
	scheme.AddKnownTypes(version, &Item{}, &ItemList{})
	metav1.AddToGroupVersion(scheme, version)
	if err := corev1.AddToScheme(scheme); err != nil {
		return err
	}
	if err := appsv1.AddToScheme(scheme); err != nil {
		return err
	}
	config := ctrl.GetConfigOrDie()
	config.QPS = -1
	options := ctrl.Options{
		Scheme:  scheme,
		Metrics: metricsserver.Options{BindAddress: metricsAddress},
		Cache: cache.Options{
			DefaultNamespaces: map[string]cache.Config{namespace: {}},
			DefaultTransform:  cache.TransformStripManagedFields(),
		},
		LeaderElection:          os.Getenv("BENCH_LEADER_ELECT") == "true",
		LeaderElectionID:        "go-peer",
		LeaderElectionNamespace: namespace,
	}
	work, caching := os.Getenv("BENCH_WORK"), os.Getenv("BENCH_CACHE")
	cacheConfigMaps(&options, caching)
	manager, err := ctrl.NewManager(config, options)
	if err != nil {
		return err
	}
	r := &reconciler{Client: manager.GetClient(), stamp: os.Getenv("BENCH_STAMP"), work: work}
	setup := ctrl.NewControllerManagedBy(manager).
		For(&Item{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		WithOptions(controller.Options{MaxConcurrentReconciles: 10})
	switch {
	case work == "children":
		setup.Owns(&corev1.ConfigMap{})
	case work == "small":
		setup.Owns(&appsv1.Deployment{}).Owns(&corev1.Service{})
	case work == "takeover":
		setup.Owns(&appsv1.Deployment{})
	case work == "crowded" && caching == "metadata":
		setup.Owns(&corev1.ConfigMap{}, builder.OnlyMetadata).
			WatchesMetadata(&corev1.ConfigMap{}, handler.EnqueueRequestsFromMapFunc(readerByName))
	case work == "crowded":
		setup.Owns(&corev1.ConfigMap{}).Watches(&corev1.ConfigMap{}, handler.EnqueueRequestsFromMapFunc(readerByName))
	case work == "lists":
		if err := manager.GetFieldIndexer().IndexField(context.Background(), &corev1.ConfigMap{}, itemIndex, itemsOf); err != nil {
			return err
		}
		setup.Watches(&corev1.ConfigMap{}, handler.EnqueueRequestsFromMapFunc(readerByLabel))
	}
	if err := setup.Complete(r); err != nil {
		return err
	}
	return manager.Start(ctrl.SetupSignalHandler())
}

func main() {
	flag.Parse()
	ctrl.SetLogger(zap.New())
	if err := run(os.Getenv("BENCH_NAMESPACE"), "127.0.0.1:"+os.Getenv("BENCH_PORT")); err != nil {
		ctrl.Log.Error(err, "stopped")
		os.Exit(1)
	}
}
