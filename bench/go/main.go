// The Go peer: the same two controllers as ours, on controller-runtime, as a competent user would write them.
package main

import (
	"context"
	"flag"
	"os"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
)

type reconciler struct {
	client.Client
	stamp    string
	children bool
}

func (r *reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	var item Item
	if err := r.Get(ctx, request.NamespacedName, &item); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if r.children {
		for _, suffix := range []string{"-a", "-b"} {
			child := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: item.Name + suffix, Namespace: item.Namespace}}
			_, err := controllerutil.CreateOrUpdate(ctx, r.Client, child, func() error {
				child.Data = map[string]string{"revision": strconv.FormatInt(item.Spec.Revision, 10)}
				return controllerutil.SetControllerReference(&item, child, r.Scheme())
			})
			if err != nil {
				return ctrl.Result{}, err
			}
		}
	}
	wanted := ItemStatus{Stamp: r.stamp, Revision: item.Spec.Revision}
	if item.Status == wanted {
		return ctrl.Result{}, nil
	}
	item.Status = wanted
	return ctrl.Result{}, r.Status().Update(ctx, &item)
}

func run(namespace, metricsAddress string) error {
	scheme := runtime.NewScheme()
	version := schema.GroupVersion{Group: "bench.kubewright.dev", Version: "v1"}
	scheme.AddKnownTypes(version, &Item{}, &ItemList{})
	metav1.AddToGroupVersion(scheme, version)
	if err := corev1.AddToScheme(scheme); err != nil {
		return err
	}
	config := ctrl.GetConfigOrDie()
	config.QPS = -1
	manager, err := ctrl.NewManager(config, ctrl.Options{
		Scheme:  scheme,
		Metrics: metricsserver.Options{BindAddress: metricsAddress},
		Cache: cache.Options{
			DefaultNamespaces: map[string]cache.Config{namespace: {}},
			DefaultTransform:  cache.TransformStripManagedFields(),
		},
	})
	if err != nil {
		return err
	}
	r := &reconciler{Client: manager.GetClient(), stamp: os.Getenv("BENCH_STAMP"), children: os.Getenv("BENCH_CHILDREN") != ""}
	setup := ctrl.NewControllerManagedBy(manager).
		For(&Item{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		WithOptions(controller.Options{MaxConcurrentReconciles: 10})
	if r.children {
		setup = setup.Owns(&corev1.ConfigMap{})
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
