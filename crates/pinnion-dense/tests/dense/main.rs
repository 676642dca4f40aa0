//! One body for each test, run on every device and precision. Those that need a GPU are ignored unless asked for.

mod arithmetic;
mod gpu;
mod memory;
mod support;
mod usage;

macro_rules! everywhere {
    ($($module:ident::$test:ident),* $(,)?) => {
        mod on_cpu {$(
            #[test]
            fn $test() {
                crate::$module::$test::<f32>(&pinnion_dense::Device::cpu());
                crate::$module::$test::<f64>(&pinnion_dense::Device::cpu());
            }
        )*}

        mod on_gpu {$(
            #[test]
            #[ignore = "needs a GPU"]
            fn $test() {
                crate::$module::$test::<f32>(&pinnion_dense::Device::cuda(0).unwrap());
                crate::$module::$test::<f64>(&pinnion_dense::Device::cuda(0).unwrap());
            }
        )*}
    };
}

everywhere!(
    arithmetic::awkward_sizes_match_the_reference,
    arithmetic::large_layers_match_the_reference,
    arithmetic::optimisers_follow_their_formulas,
    arithmetic::nan_is_passed_on,
    memory::the_budget_changes_no_bit,
    memory::too_little_memory_is_an_error_that_does_no_harm,
    memory::networks_share_a_budget,
    usage::misuse_is_explained,
    usage::buffers_are_flat_and_writable,
);
