asyncapi: 2.6.0
info: {title: Awkward, version: '1'}
channels:
  'pets/{petId}/Events':
    subscribe:
      message:
        oneOf:
          - {traits: [{name: com.example.PetAdopted, summary: From a trait.}], payload: {$ref: '#/components/schemas/Adopted'}}
          - payload:
              properties: {kind: {enum: [lost]}, 2fa: {type: [boolean, 'null']}, 名前: {type: string}, pet_id: {type: string}, petId: {type: integer}}
  3d:
    publish:
      message: {payload: {type: string}}
components:
  schemas:
    Adopted:
      allOf:
        - $ref: 'parts/base.yaml#/Event'
        - type: object
          required: [kind, pet, age, weight, owner]
          properties:
            kind: {const: adopted}
            pet: {$ref: '#/components/schemas/Pet'}
            age: {type: integer, format: int32, exclusiveMinimum: 0, maximum: 30.5}
            weight: {type: number, nullable: true}
            owner: {$ref: 'https://example.invalid/owner.yaml'}
            either: {oneOf: [{type: string}, {type: integer}]}
            code: {type: string, pattern: '^(?!x)'}
            sizes: {type: object, additionalProperties: {type: string, enum: ['', S, s, '*']}}
    Pet:
      required: [mother]
      properties: {mother: {$ref: '#/components/schemas/Pet'}}
