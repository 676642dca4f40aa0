//! The calculus against finite differences and against itself.

use std::sync::Arc;

use pinnion_lang::{Activation, Axes, Binary, Curve, Derivative, Expr, Jet, Symbol, Tape, Unary};

fn at(expr: &Expr, point: [f64; 2]) -> f64 {
    Tape::compile(&[Symbol::Coordinate(0), Symbol::Coordinate(1)], std::slice::from_ref(expr)).evaluate(&point)[0]
}

fn assert_close(got: f64, want: f64, tolerance: f64, what: impl std::fmt::Debug) {
    assert!((got - want).abs() <= tolerance * (1.0 + want.abs()), "{what:?}: {got} is not {want}");
}

#[test]
fn every_operation_has_the_derivative_of_its_values() {
    use {Binary::*, Unary::*};
    let (x, y) = (Expr::coordinate(0), Expr::coordinate(1));
    let (a, b) = (&x * &y + 0.1, &x - 0.3 * &y);
    let curve = Arc::new(Curve::new(vec![0.0, 0.2, 1.0], vec![1.0, 3.0, -1.0]).unwrap());
    let unary = [Neg, Abs, Sign, Sqrt, Exp, Log, Sin, Cos, Tan, Asin, Acos, Atan, Sinh, Cosh, Tanh, Erf, Erfc];
    let binary = [Add, Sub, Mul, Div, Pow, Atan2, Min, Max, Less, LessEqual];
    let others = [Expr::lookup(&curve, false, &a), a.powi(-3), Expr::select(&Expr::binary(Less, &a, &b), &a, &b)];
    for expr in unary.map(|f| a.apply(f)).into_iter().chain(binary.map(|f| Expr::binary(f, &a, &b))).chain(others) {
        let difference = (at(&expr, [0.7 + 1e-6, 0.4]) - at(&expr, [0.7 - 1e-6, 0.4])) / 2e-6;
        assert_close(at(&expr.diff(0), [0.7, 0.4]), difference, 1e-8, &expr);
        assert_eq!(expr.partials(&[1, 2, 0].map(Symbol::Coordinate)), [1, 2, 0].map(|axis| expr.diff(axis)));
    }
}

#[test]
fn simplification_keeps_values_and_gathers_factors() {
    let (x, y) = (Expr::coordinate(0), Expr::coordinate(1));
    assert!((&x * &y - &y * &x).is_zero());
    assert_eq!((2.0 * &x * (3.0 * &y) / 4.0).split_factor(), (1.5, &x * &y));
    assert_close(at(&(6.0 / (2.0 * &x) - 3.0 * &y + &y), [1.5, 2.0]), -2.0, 1e-15, "mixed terms");
    assert!(at(&(&x / 0.0), [1.0, 0.0]).is_infinite());
}

#[test]
fn a_field_has_no_derivative_along_an_axis_that_it_lacks() {
    let field = Expr::field(0, Axes::first(1));
    assert!(field.diff(1).is_zero());
    assert_eq!(field.diff(0).diff(0).field_terms()[0].derivative, Derivative::along([0, 0]));
}

#[test]
fn jets_match_differentiating_the_composition() {
    let (x, y) = (Expr::coordinate(0), Expr::coordinate(1));
    let z = (&x * &y + &x).apply(Unary::Exp) - 2.5 * y.apply(Unary::Cos);
    let jets = [
        Jet::holding(&[Derivative::along([0, 0, 1, 1]), Derivative::along([0; 4])], &[]),
        Jet::holding(&[Derivative::along([0, 1])], &[(0, 1.0), (1, -0.3)]),
    ];
    for jet in jets {
        let jet_of = |expr: &Expr| jet.channels().iter().map(|c| at(&c.of(expr), [0.7, 0.4])).collect::<Vec<_>>();
        let sigmoid = 1.0 / (1.0 + (-&z).apply(Unary::Exp));
        let cases = [(Activation::Tanh, z.apply(Unary::Tanh)), (Activation::Sin, z.apply(Unary::Sin))];
        for (activation, composed) in cases.into_iter().chain([(Activation::Sigmoid, sigmoid)]) {
            let (tape, input) = (jet.activation_tape(activation), [jet_of(&z), jet.weights()].concat());
            let output = tape.evaluate(&input);
            for (got, want) in output.iter().zip(jet_of(&composed)) {
                assert_close(*got, want, 1e-12, activation);
            }

            let seed: Vec<f64> = (0..jet.width()).map(|channel| (channel as f64).cos()).collect();
            let adjoint = jet.adjoint_tape().evaluate(&[&output[jet.width()..], &seed, &jet.weights()].concat());
            for (channel, got) in adjoint.into_iter().enumerate() {
                let seeded = |step: f64| {
                    let mut moved = input.clone();
                    moved[channel] += step;
                    tape.evaluate(&moved).iter().zip(&seed).map(|(value, seed)| value * seed).sum::<f64>()
                };
                assert_close(got, (seeded(1e-6) - seeded(-1e-6)) / 2e-6, 1e-6, (activation, channel));
            }
        }
    }
}
